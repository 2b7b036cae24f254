"""Runs a turn with the Anthropic SDK's Messages."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

from anthropic import Anthropic, AsyncAnthropic
from typing_extensions import Unpack

from . import _loop
from ._blocking import Turn
from ._commands import finish
from ._errors import ModelStopped
from ._results import Answer, Json
from ._turn import AsyncTurn, Format


def run(turn: Turn, client: Anthropic, **options: Unpack[_loop.Options]) -> Answer:
    """Answers the turn's message and completes the turn. After a crash, repeat it."""
    return finish(_loop.run(turn._async, _Messages(client), **options))


async def arun(
    turn: AsyncTurn, client: AsyncAnthropic, **options: Unpack[_loop.Options]
) -> Answer:
    """`run`, for async clients."""
    return await _loop.run(turn, _Messages(client), **options)


@dataclass
class _Messages:
    client: Any
    format: Format = "anthropic"

    async def ask(
        self, system: str, request: Json, show: _loop.Show | None
    ) -> _loop.Reply:
        opening = self.client.messages.stream(
            **{"max_tokens": 4096, **request}, system=system
        )
        async with contextlib.AsyncExitStack() as stack:
            if hasattr(opening, "__aenter__"):
                stream = await stack.enter_async_context(opening)
            else:
                stream = stack.enter_context(opening)
            async for text in _loop.iterate(stream.text_stream):
                if show:
                    await show(text)
            reply = await _loop.resolve(stream.get_final_message())
        blocks = [
            block.model_dump(mode="json", exclude_none=True) for block in reply.content
        ]
        calls = [block for block in blocks if block["type"] == "tool_use"]
        # The SDK closes the JSON of a cut call, so an amount of 125 could arrive as 12.
        if not reply.stop_reason or calls and reply.stop_reason != "tool_use":
            raise ModelStopped("the model's reply was cut off")
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        usage = reply.usage.model_dump(exclude_none=True)
        return _loop.Reply({"role": "assistant", "content": blocks}, text, calls, usage)

    def messages(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", "content": [b for r in results for b in r["content"]]}]
