"""Runs a turn with the OpenAI Agents SDK."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    MaxTurnsExceeded,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    TContext,
    Tool,
    TResponseInputItem,
    UserError,
)
from agents.tool_context import ToolContext

from ._checkpoints import Journal, Where
from ._commands import Duration
from ._errors import Error, ModelStopped
from ._loop import OnText, Screen
from ._results import Answer, Json
from ._turn import AsyncTurn

_UNANSWERED = "The host restarted before this tool answered. It may have run."


class BusinessAgent(Agent[TContext]):
    """An `Agent` that also has the turn's prompt, and whatever tools it has by now."""

    async def get_system_prompt(self, run_context: RunContextWrapper[TContext]) -> str:
        own = await super().get_system_prompt(run_context)
        return "\n\n".join(filter(None, [own, _current().turn.system_prompt]))

    async def get_all_tools(
        self, run_context: RunContextWrapper[TContext]
    ) -> list[Tool]:
        return await _current().offer(self, await super().get_all_tools(run_context))


async def arun(
    turn: AsyncTurn,
    agent: Agent[TContext],
    *,
    checkpoints: Where,
    history: Sequence[Any] = (),
    on_text: OnText | None = None,
    wait: Duration | None = None,
    max_requests: int = 20,
    context: TContext | None = None,
    run_config: RunConfig | None = None,
) -> Answer:
    """Answers the turn's message and completes the turn. After a crash, repeat it."""
    run = _Run(turn, Journal(turn, checkpoints), wait)
    while (end := await run.journal.read("answer")) is None:
        turn._require_open()
        items = await run.restore([*history, {"role": "user", "content": turn.message}])
        limit = max_requests - run.replies
        options = {"context": context, "run_config": run_config, "max_turns": limit}
        with contextlib.suppress(_Overtaken):
            async with Screen(turn, on_text) as screen:
                answer = await run.finish(agent, items, screen, options)
                await run.journal.write("answer", answer)
    await turn.complete(end["text"], usage=end["usage"])
    return Answer(end["text"], end["items"])


class _Overtaken(Exception):
    """Another run of this turn saved its reply first, so that one counts."""


class _Run(RunHooks[Any]):
    """Saves each reply before its calls run, which the SDK's sessions do not."""

    def __init__(
        self, turn: AsyncTurn, journal: Journal, wait: Duration | None
    ) -> None:
        self.turn, self.journal, self.wait = turn, journal, wait
        self.replies = 0
        self.usage: list[Json] = []
        self.items: list[Any] = []
        self.text = ""
        self.tools: list[Tool] = []
        self.own_names: set[str] = set()
        self.offered_to: Agent[Any] | None = None

    async def restore(self, items: list[Any]) -> list[Any]:
        """Returns the chat up to the last saved reply, with its calls answered."""
        last, self.replies = None, 0
        while saved := await self.journal.read(f"{self.replies}-reply"):
            last, self.replies = saved, self.replies + 1
        self.usage = last["usage"] if last else []
        if not last:
            return items
        await self.turn.say(last["text"], id=last["id"])
        results = await self.turn.answer(
            last["calls"], "openai-responses", wait=self.wait
        )
        unanswered = [
            {"type": "function_call_output", "call_id": id, "output": _UNANSWERED}
            for id in last["own_calls"]
        ]
        return [*last["items"], *(result.document for result in results), *unanswered]

    async def finish(
        self, agent: Agent[Any], items: list[Any], screen: Screen, options: Json
    ) -> Json:
        token = _running.set(self)
        result: Any
        try:
            if screen.show:
                result = Runner.run_streamed(agent, items, hooks=self, **options)
                try:
                    async for event in result.stream_events():
                        if event.type == "raw_response_event":
                            await _show(event.data, screen)
                finally:
                    result.cancel()
            else:
                result = await Runner.run(agent, items, hooks=self, **options)
        except MaxTurnsExceeded as limit:
            raise ModelStopped(
                "the model did not finish within its requests"
            ) from limit
        except UserError as wrapped:
            if isinstance(wrapped.__cause__, Error):
                raise wrapped.__cause__ from None
            raise
        finally:
            _running.reset(token)
        if result.interruptions:
            raise ModelStopped(
                "this adapter cannot pause for a tool with needs_approval"
            )
        text = (
            result.final_output if isinstance(result.final_output, str) else self.text
        )
        return {"text": text, "items": result.to_input_list(), "usage": self.usage}

    async def offer(self, agent: Agent[Any], own: list[Tool]) -> list[Tool]:
        self.own_names = {tool.name for tool in own}
        listed = await self.turn.tools("openai-responses")
        tools = [
            *own,
            *(self.tool(each) for each in listed if each["name"] not in self.own_names),
        ]
        self.offered_to, self.tools = agent, tools
        return tools

    def tool(self, declared: Json) -> FunctionTool:
        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            call = {
                "type": "function_call",
                "call_id": context.tool_call_id,
                "name": declared["name"],
                "arguments": arguments,
            }
            (result,) = await self.turn.answer(
                [call], "openai-responses", wait=self.wait
            )
            return result["output"]

        description, schema = (
            declared.get("description", ""),
            declared.get("parameters", {}),
        )
        return FunctionTool(
            declared["name"], description, schema, invoke, strict_json_schema=False
        )

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        self.items = list(input_items)

    async def on_llm_end(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        response: ModelResponse,
    ) -> None:
        # The SDK drops the result of a call whose id it has seen, and some providers
        # number their calls anew in each reply.
        used = {"", *(item.get("call_id") for item in self.items)}
        for made in response.output:
            if made.type == "function_call":
                if made.call_id in used:
                    made.call_id = f"call_{uuid.uuid4().hex}"
                used.add(made.call_id)
        output: list[Any] = response.to_input_items()
        parts = [
            part
            for item in output
            if item["type"] == "message"
            for part in item["content"]
        ]
        self.text = "".join(
            part.get("text") or part.get("refusal", "") for part in parts
        )
        self.usage.append(
            {
                "input_tokens": response.usage.input_tokens,
                "cached_input_tokens": response.usage.input_tokens_details.cached_tokens,
                "output_tokens": response.usage.output_tokens,
            }
        )
        calls = [item for item in output if item["type"] == "function_call"]
        if not calls:
            return
        business = self.claim(agent, calls)
        reply = {
            "id": uuid.uuid4().hex,
            "items": [*self.items, *output],
            "text": self.text,
            "calls": business,
            "own_calls": [call["call_id"] for call in calls if call not in business],
            "usage": self.usage,
        }
        saved = await self.journal.write(f"{self.replies}-reply", reply)
        if saved["id"] != reply["id"]:
            raise _Overtaken
        self.replies += 1
        await self.turn.say(self.text, id=saved["id"])

    def claim(self, agent: Agent[Any], calls: list[Json]) -> list[Json]:
        """Returns the calls that are not for the agent's own tools or handoffs."""
        if agent is not self.offered_to:
            return []
        handoffs = {
            Handoff.default_tool_name(to) if isinstance(to, Agent) else to.tool_name
            for to in agent.handoffs
        }
        business = [
            call for call in calls if call["name"] not in self.own_names | handoffs
        ]
        # A tool that has left the list can still be called, and a wrong name deserves
        # an answer. The SDK looks in this very list next, and would end the run.
        missing = {call["name"] for call in business} - {
            tool.name for tool in self.tools
        }
        self.tools.extend(self.tool({"name": name}) for name in missing)
        return business


async def _show(event: Any, screen: Screen) -> None:
    if screen.show and event.type == "response.output_text.delta":
        await screen.show(event.delta)
    elif event.type == "response.completed" and any(
        item.type == "function_call" for item in event.response.output
    ):
        # on_llm_end archives the text of a reply that has calls.
        screen.unsaved = ""


_running: ContextVar[_Run] = ContextVar("bailinghub")


def _current() -> _Run:
    if run := _running.get(None):
        return run
    raise UserError("run a BusinessAgent with bailinghub.agents.arun")
