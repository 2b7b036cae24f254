"""One turn of a conversation, from the user's message to the answer."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import TracebackType
from typing import Any, Literal

from ._commands import Commands, Duration, as_a, duration, line, log
from ._errors import Conflict, Error, InvalidInput, check, failure
from ._results import Json, Outcome, Result

Format = Literal["openai", "openai-strict", "openai-responses", "anthropic", "gemini"]

# A model can act on these exit codes. The others need a person.
FOR_MODEL = (0, 3, 5, 6, 8, 10)

_CARRIERS = "content", "output", "parts", "functionResponse", "response"


def payload(reply: object) -> Json | None:
    """Finds a call's result in a reply, wherever its provider wants it."""
    if isinstance(reply, str) and reply.startswith("{"):
        return dict(json.loads(reply))
    if isinstance(reply, dict):
        if "state" in reply or "error" in reply:
            return reply
        reply = [reply.get(key) for key in _CARRIERS]
    if isinstance(reply, list):
        return next(filter(None, map(payload, reply)), None)
    return None


class AsyncTurn:
    """Made by `AsyncClient.turn`. Every method can be repeated with the same ids."""

    def __init__(
        self,
        commands: Commands,
        conversation: str,
        id: str,
        message: str,
        scope: Sequence[str],
        task: str | None,
    ) -> None:
        self.conversation, self.id, self.message = conversation, id, message
        self.started: Json = {}
        """The document of `turn start`."""
        self._commands, self._scope, self._task = commands, scope, task
        self._end_on_exit = True

    @property
    def system_prompt(self) -> str:
        """The turn's prompt, with the instructions of systems that `load` opened."""
        return str(self.started["system_prompt"])

    @property
    def closed(self) -> bool:
        """The turn had already ended, so this is a repeat."""
        return bool(self.started["closed"])

    async def __aenter__(self) -> AsyncTurn:  # noqa: PYI034 - Self needs Python 3.11
        run, conversation = self._commands.run, self.conversation
        await run(line("scope set", *self._scope, lock=True, conversation=conversation))
        if self._task is not None:
            await run(line("task bind", self._task, conversation=conversation))
        start = self._line("turn start", require_scope=True, message_file="-")
        self.started = (await run(start, self.message)).document
        self._end_on_exit = not self.closed
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._end_on_exit:
            return
        if cause is None:
            await self.complete()
            return
        if isinstance(cause, Error) and cause.retryable:
            # Its advice is to repeat the step, which only an open turn allows.
            return
        try:
            failed = isinstance(cause, Exception)
            await self.complete(status="failed" if failed else "cancelled")
        except Error as problem:
            log.warning("after %r, ending the turn failed too: %s", cause, problem)

    def keep_open(self) -> None:
        """Lets the `with` block end without ending the turn. Enter it again later."""
        self._end_on_exit = False

    async def tools(self, format: Format | Literal["native"]) -> list[Any]:
        """The tools for the next model request. A search changes them."""
        listed = await self._commands.run(self._line("tools list", format=format))
        return list(listed["tools"])

    async def search(self, query: str, *, ref: str | None = None) -> Result:
        """Finds tools and makes them callable."""
        return await self._commands.run(self._line("tools search", query, ref=ref))

    async def load(self, *names: str, ref: str | None = None) -> Result:
        """Puts known tools before the model, which saves it a search."""
        loaded = await self._commands.run(self._line("tools load", *names, ref=ref))
        # Across systems a load opens its target, whose instructions come only now.
        if (prompt := loaded.document.get("prompt", "")) not in self.system_prompt:
            self.started["system_prompt"] += prompt
        return loaded

    async def invoke(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        id: str | None = None,
        ref: str | None = None,
        wait: Duration | None = None,
    ) -> Outcome:
        """Calls a tool that the host chose. A write needs an id, and runs once."""
        args = self._line(
            "invoke", tool, call_id=id, ref=ref, wait=duration(wait), args_file="-"
        )
        result = await self._commands.run(args, json.dumps(dict(arguments)))
        return as_a(Outcome, result)

    async def answer(
        self, calls: Sequence[Json], format: Format, *, wait: Duration | None = None
    ) -> list[Result]:
        """Runs a model's tool calls side by side.

        Each result's document is what to append to the chat, also for a refusal.
        What needs a person is raised, once all the calls have ended.
        """
        args = self._line("invoke", tool_call="-", reply=format, wait=duration(wait))
        inputs = [json.dumps(call) for call in calls]
        sent = [self._commands.server.send(args, each) for each in inputs]
        results = await self._commands.collect(sent)
        for result in results:
            # A bare error means that there was no call to reply to.
            if "error" in result.document or result.exit not in FOR_MODEL:
                check(replace(result, document=payload(result.document) or {}), ())
        return results

    async def say(
        self, text: str, *, id: str, role: Literal["assistant", "user"] = "assistant"
    ) -> None:
        """Archives text that the user sees before the answer."""
        args = self._line("turn message", id=id, role=role, message_file="-")
        await self._commands.save(args, text)

    async def complete(
        self,
        answer: str = "",
        *,
        status: Literal["completed", "failed", "cancelled"] = "completed",
        model: str | None = None,
        usage: Json | Sequence[Json] | None = None,
    ) -> Result:
        """Ends the turn. If the result is pending, `bailinghub sync` delivers it."""
        args = self._line(
            "turn complete",
            status=status,
            model=model,
            usage=json.dumps(usage) if usage else None,
            message_file="-",
        )
        self._end_on_exit = False
        try:
            return await self._commands.save(args, answer)
        except InvalidInput:
            self._end_on_exit = not self.closed
            raise

    def _require_open(self) -> None:
        if self.closed:
            problem = "this turn ended before it had an answer"
            advice = "Its writes may have run. Check them before you ask again."
            raise Conflict(failure(10, "turn_closed", problem, advice))

    def _line(self, command: str, *positional: str, **flags: object) -> list[str]:
        ids = {"conversation": self.conversation, "turn": self.id}
        return line(command, *positional, **ids, **flags)
