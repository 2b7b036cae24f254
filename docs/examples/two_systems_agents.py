"""An OpenAI Agents SDK host for two systems. After a crash, call `answer` again."""

from bailinghub import Answer, AsyncClient
from bailinghub.agents import BusinessAgent, arun

hub = AsyncClient()
agent = BusinessAgent[None]("desk", instructions="Help the shop's staff.")


async def answer(ticket: str, message_id: str, text: str) -> Answer:
    scope = [await hub.key("shop"), await hub.key("warehouse")]
    async with hub.turn(ticket, message_id, text, scope=scope) as turn:
        return await arun(turn, agent, checkpoints="checkpoints")
