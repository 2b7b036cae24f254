"""The agent loop for a provider's SDK, blocking or async."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypedDict

from ._checkpoints import Journal, Where
from ._commands import Duration, log
from ._errors import Error, ModelStopped
from ._results import Answer, Json
from ._turn import AsyncTurn, Format

OnText = Callable[[str], object]
"""Gets each piece of text as it streams. With an async client it may be async."""

Show = Callable[[str], Awaitable[None]]


class _RequiredOptions(TypedDict):
    model: str
    checkpoints: Where
    """A folder or a store, in which each reply is saved before its calls run."""


class Options(_RequiredOptions, total=False):
    instructions: str
    """Goes before the turn's system prompt."""
    history: Sequence[Any]
    """The `messages` of the previous turn's answer."""
    on_text: OnText | None
    wait: Duration | None
    """How long a call waits for its approval before the model hears of it."""
    max_requests: int
    request: Mapping[str, Any]
    """Further arguments for the SDK, such as `temperature`."""


@dataclass(frozen=True)
class Reply:
    message: Json
    text: str
    calls: list[Json]
    usage: Json | None


class Provider(Protocol):
    format: Format

    async def ask(self, system: str, request: Json, show: Show | None) -> Reply: ...

    def messages(self, results: list[Json]) -> list[Json]:
        """What carries the results of one reply's calls."""
        ...


async def resolve(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def iterate(stream: Any) -> AsyncIterator[Any]:
    if hasattr(stream, "__aiter__"):
        async for item in stream:
            yield item
    else:
        for item in stream:
            yield item


class Screen:
    """Shows streamed text, and archives what a reply that broke off had shown."""

    def __init__(self, turn: AsyncTurn, on_text: OnText | None) -> None:
        self._turn, self._on_text = turn, on_text
        self.show: Show | None = self._show if on_text else None
        self.unsaved = ""

    async def _show(self, text: str) -> None:
        self.unsaved += text
        await resolve(self._on_text and self._on_text(text))

    async def __aenter__(self) -> Screen:  # noqa: PYI034 - Self needs Python 3.11
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and self.unsaved:
            try:
                await self._turn.say(self.unsaved, id=uuid.uuid4().hex)
            except Error as problem:
                log.warning("a reply that broke off was not archived: %s", problem)


async def run(
    turn: AsyncTurn,
    provider: Provider,
    *,
    model: str,
    checkpoints: Where,
    instructions: str = "",
    history: Sequence[Any] = (),
    on_text: OnText | None = None,
    wait: Duration | None = None,
    max_requests: int = 20,
    request: Mapping[str, Any] | None = None,
) -> Answer:
    if reserved := {"messages", "system", "tools"}.intersection(request or {}):
        raise ValueError(f"the adapter sets {', '.join(sorted(reserved))} itself")
    journal = Journal(turn, checkpoints)
    system = "\n\n".join(filter(None, [instructions, turn.system_prompt]))
    messages = [*history, {"role": "user", "content": turn.message}]
    usage = []
    for step in range(max_requests):
        # A reply is saved before its calls run. Asked again, a model words them anew.
        if (reply := await journal.read(f"{step}-reply")) is None:
            turn._require_open()
            tools = await turn.tools(provider.format)
            chat = {"model": model, "messages": messages, "tools": tools}
            async with Screen(turn, on_text) as screen:
                asked = await provider.ask(
                    system, {**(request or {}), **chat}, screen.show
                )
                content = {**vars(asked), "id": uuid.uuid4().hex}
                reply = await journal.write(f"{step}-reply", content)
        messages.append(reply["message"])
        usage += [reply["usage"]] if reply["usage"] else []
        if not reply["calls"]:
            await turn.complete(reply["text"], model=model, usage=usage)
            return Answer(reply["text"], messages)
        if (answered := await journal.read(f"{step}-results")) is None:
            turn._require_open()
            if reply["text"]:
                await turn.say(reply["text"], id=reply["id"])
            results = await turn.answer(reply["calls"], provider.format, wait=wait)
            content = {"messages": provider.messages([r.document for r in results])}
            answered = await journal.write(f"{step}-results", content)
        messages += answered["messages"]
    raise ModelStopped(f"the model did not finish within {max_requests} requests")
