"""Runs a turn with LangGraph. A pending call, such as an approval, is an interrupt."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel
from langgraph.types import Command, interrupt

from ._blocking import Turn
from ._commands import Blocking, finish
from ._errors import ModelStopped
from ._loop import iterate, resolve
from ._results import Answer
from ._turn import AsyncTurn

# LangGraph keeps a key that starts with two underscores out of its checkpoints.
_TURN = "__bailinghub_turn"
_TURN_ID = "bailinghub_turn"
_UNANSWERED = "This call had no result when its turn ended. It may still run."

# Where each provider says how a reply ended, and the words for one that is not whole.
_ENDINGS = "finish_reason", "stop_reason", "stopReason", "status"
_CUT_OFF = "length", "max_tokens", "content_filter", "incomplete"

Graph = Pregel[Any, Any, Any, Any]


def run(
    turn: Turn,
    graph: Graph,
    *,
    config: RunnableConfig | None = None,
    context: Any = None,
    resume: Any = None,
) -> Answer:
    """Starts the graph on the turn's message, or continues it from its checkpoint.

    Repeat it after a crash or an interrupt. The thread is the conversation, unless
    `config` names another. `resume` answers an interrupt of your own.
    """
    return finish(_run(turn._async, graph, config, context, resume))


async def arun(
    turn: AsyncTurn,
    graph: Graph,
    *,
    config: RunnableConfig | None = None,
    context: Any = None,
    resume: Any = None,
) -> Answer:
    """`run`, for an async turn. LangGraph needs Python 3.11 for this."""
    return await _run(turn, graph, config, context, resume)


async def _run(
    turn: AsyncTurn,
    graph: Graph,
    given: RunnableConfig | None,
    context: Any,
    resume: Any,
) -> Answer:
    blocking = isinstance(turn._commands.waiting, Blocking)

    def method(name: str) -> Any:
        return getattr(graph, name if blocking else "a" + name)

    config = merge_configs(
        {"configurable": {"thread_id": turn.conversation}},
        given,
        {"configurable": {_TURN: turn}, "metadata": {_TURN_ID: turn.id}},
    )
    if turn.closed:
        thread = {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": ""}
        history = method("get_state_history")(
            {"configurable": thread}, filter={_TURN_ID: turn.id}, limit=1
        )
        last = [state async for state in iterate(history)]
        if not last or last[0].tasks:
            turn._require_open()
        return await _complete(turn, last[0].values["messages"])

    # It raises if the graph has no checkpointer.
    state = await resolve(method("get_state")(config))
    message = HumanMessage(turn.message, id=f"bailinghub-turn-{turn.id}")
    start: Any = {"messages": [message]}
    # The metadata outlasts a summary of the chat, and the message an update_state.
    if (state.metadata or {}).get(_TURN_ID) == turn.id or any(
        each.id == message.id for each in state.values.get("messages", ())
    ):
        start = None if resume is None else Command(resume=resume)
    # By default a call may run while the reply that asked for it is still being saved.
    values = await resolve(
        method("invoke")(start, config, context=context, durability="sync")
    )
    state = await resolve(method("get_state")(config))
    if state.tasks:
        turn.keep_open()
        return Answer(
            "", state.values["messages"], tuple(values.get("__interrupt__", ()))
        )
    return await _complete(turn, state.values["messages"])


async def _complete(turn: AsyncTurn, messages: list[AnyMessage]) -> Answer:
    replies: list[AIMessage] = []
    for message in reversed(messages):
        if isinstance(message, HumanMessage):
            break
        if isinstance(message, AIMessage):
            replies.insert(0, message)
    # Text that came with calls was archived when they ran.
    text = str(replies[-1].text) if replies and not replies[-1].tool_calls else ""
    usage = [dict(each.usage_metadata) for each in replies if each.usage_metadata]
    await turn.complete(text, usage=usage)
    return Answer(text, messages)


class BusinessTools(AgentMiddleware[Any, Any]):
    """Middleware for `create_agent` that adds the turn's prompt and current tools."""

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        return handler(finish(_with_business(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await _with_business(request))

    def wrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]],
    ) -> ToolMessage | Command[Any]:
        return finish(_answer(request)) or handler(request)

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]],
    ) -> ToolMessage | Command[Any]:
        return await _answer(request) or await handler(request)


def _current() -> AsyncTurn:
    turn = get_config().get("configurable", {}).get(_TURN)
    if not isinstance(turn, AsyncTurn):
        raise RuntimeError("run this graph with bailinghub.langgraph.run or arun")  # noqa: TRY004
    return turn


async def _with_business(request: ModelRequest[Any]) -> ModelRequest[Any]:
    turn = _current()
    own = {getattr(tool, "name", None) for tool in request.tools}
    listed = await turn.tools("openai")
    prompt = "\n\n".join(filter(None, [request.system_prompt, turn.system_prompt]))
    return request.override(
        system_message=SystemMessage(prompt),
        tools=[
            *request.tools,
            *(t for t in listed if t["function"]["name"] not in own),
        ],
        messages=_with_every_call_answered(request.messages),
    )


def _with_every_call_answered(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """A user may move on from an interrupt, and providers refuse a call with no result."""
    whole: list[AnyMessage] = []
    unanswered: list[str] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            unanswered = [id for id in unanswered if id != message.tool_call_id]
        else:
            whole += [ToolMessage(_UNANSWERED, tool_call_id=id) for id in unanswered]
            unanswered = []
        if isinstance(message, AIMessage):
            calls = message.tool_calls, message.invalid_tool_calls
            unanswered = [call["id"] or "" for some in calls for call in some]
        whole.append(message)
    return whole


async def _answer(request: ToolCallRequest) -> ToolMessage | None:
    """Returns None for one of the graph's own tools."""
    turn, call = _current(), request.tool_call
    reply = next(
        m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage)
    )
    if reply.text:
        await turn.say(str(reply.text), id=str(reply.id))
    if request.tool is not None:
        return None
    # LangChain closes the JSON of a cut call, so an amount of 125 could arrive as 12.
    if any(
        str(reply.response_metadata.get(key)).lower() in _CUT_OFF for key in _ENDINGS
    ):
        raise ModelStopped("the model's reply was cut off")
    asked = {"id": call["id"], "name": call["name"], "arguments": call["args"]}
    # Only the Hub can approve. Whatever resumes the graph, the call is asked again.
    while (result := (await turn.answer([asked], "openai"))[0]).pending:
        interrupt(
            {
                "tool": call["name"],
                "arguments": call["args"],
                **json.loads(result["content"]),
            }
        )
    status = "error" if result.exit else "success"
    return ToolMessage(
        result["content"],
        tool_call_id=call["id"] or "",
        name=call["name"],
        status=status,
    )
