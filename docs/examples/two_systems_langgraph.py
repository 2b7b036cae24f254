"""A LangGraph host for two systems. An approval pauses it: call `answer` again later."""

from bailinghub import Answer, Client
from bailinghub.langgraph import BusinessTools, run
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

hub = Client()
# To outlive a restart, use a checkpointer that does, such as PostgresSaver.
saver = InMemorySaver()
graph = create_agent("openai:gpt-4.1", middleware=[BusinessTools()], checkpointer=saver)


def answer(ticket: str, message_id: str, text: str) -> Answer:
    scope = [hub.key("shop"), hub.key("warehouse")]
    with hub.turn(ticket, message_id, text, scope=scope) as turn:
        return run(turn, graph)
