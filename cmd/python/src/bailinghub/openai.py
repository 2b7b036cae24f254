"""Runs a turn with the OpenAI SDK's Chat Completions, or a gateway that speaks them."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from openai import AsyncOpenAI, OpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState
from typing_extensions import Unpack

from . import _loop
from ._blocking import Turn
from ._commands import finish
from ._errors import ModelStopped
from ._results import Answer, Json
from ._turn import AsyncTurn, Format


def run(turn: Turn, client: OpenAI, **options: Unpack[_loop.Options]) -> Answer:
    """Answers the turn's message and completes the turn. After a crash, repeat it."""
    return finish(_loop.run(turn._async, _Chat(client), **options))


async def arun(
    turn: AsyncTurn, client: AsyncOpenAI, **options: Unpack[_loop.Options]
) -> Answer:
    """`run`, for async clients."""
    return await _loop.run(turn, _Chat(client), **options)


@dataclass
class _Chat:
    client: Any
    format: Format = "openai"

    async def ask(
        self, system: str, request: Json, show: _loop.Show | None
    ) -> _loop.Reply:
        messages = [{"role": "system", "content": system}, *request["messages"]]
        request = {**request, "messages": messages}
        if show:
            completion = await self._stream(request, show)
        else:
            completion = await _loop.resolve(
                self.client.chat.completions.create(**request)
            )
        choice = completion.choices[0]
        # Fields that a gateway added stay, since some want their own reasoning back.
        message = choice.message.model_dump(exclude_none=True, warnings=False)
        calls = message.pop("tool_calls", [])
        if (
            show
            and not choice.finish_reason
            or calls
            and choice.finish_reason in ("length", "content_filter")
        ):
            raise ModelStopped("the model's reply was cut off")
        for call in calls:
            call.pop("index", None)
            call["id"] = call.get("id") or f"call_{uuid.uuid4().hex}"
        message.pop("annotations", None)
        message |= {"role": "assistant"} | ({"tool_calls": calls} if calls else {})
        message.setdefault("content", None if calls else "")
        text = _visible(message["content"] or message.get("refusal", ""))
        usage = completion.usage and completion.usage.model_dump(exclude_none=True)
        return _loop.Reply(message, text, calls, usage)

    async def _stream(self, request: Json, show: _loop.Show) -> Any:
        # The SDK's own stream() helper refuses tools that are not strict.
        request = {"stream_options": {"include_usage": True}, **request, "stream": True}
        stream = await _loop.resolve(self.client.chat.completions.create(**request))
        state = ChatCompletionStreamState[None]()
        try:
            async for chunk in _loop.iterate(stream):
                for event in state.handle_chunk(chunk):
                    if event.type in ("content.delta", "refusal.delta") and event.delta:
                        await show(event.delta)
        finally:
            await _loop.resolve(stream.close())
        return state.current_completion_snapshot

    def messages(self, results: list[Json]) -> list[Json]:
        return results


def _visible(content: str | Sequence[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")
