"""An agent loop over OpenAI-style chat messages that can be killed at any point."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path

from bailinghub import Exit, Failure, Json, Turn

# A model takes messages and tools, and returns its message and the request's usage.
Model = Callable[[list[Json], list[Json]], tuple[Json, Json]]

MAX_REQUESTS = 20


def run_turn(turn: Turn, text: str, model: Model, checkpoint: Path) -> str:
    """Answers one user message. After a crash, call it again with the same arguments."""
    started = turn.start(text)
    state: Json = {"messages": [{"role": "user", "content": text}], "usage": []}
    if checkpoint.exists():
        state = json.loads(checkpoint.read_bytes())
    messages, usage = state["messages"], state["usage"]
    system = {"role": "system", "content": started["system_prompt"]}

    while (last := messages[-1])["role"] != "assistant" or last.get("tool_calls"):
        if started["closed"]:
            raise Failure(Exit.CONFLICT, "this turn has ended")
        if calls := last.get("tool_calls"):
            turn.say(str(len(usage)), text_of(last))
            # Some providers reuse their ids in each reply, so a call is named by its place.
            results = turn.call_all(
                {f"{len(usage)}.{i}": c for i, c in enumerate(calls)}
            )
            messages += [
                {
                    "role": "tool",
                    "tool_call_id": call["id"],
                    "content": json.dumps(result),
                }
                for call, result in zip(calls, results)
            ]
        elif len(usage) < MAX_REQUESTS:
            reply, used = model([system, *messages], turn.tools())
            for i, call in enumerate(reply.get("tool_calls") or []):
                # Some gateways give no ids, and then want one with each result.
                call["id"] = call.get("id") or f"call_{len(usage)}_{i}"
            messages.append(reply)
            usage.append(used)
        else:
            turn.complete("", usage, status="failed")
            raise Failure(Exit.REFUSED, "the model did not finish")
        # A reply is saved before its calls run, so a restart repeats these very calls.
        save(checkpoint, state)

    answer = text_of(last)
    turn.complete(answer, usage)
    return answer


def text_of(message: Json) -> str:
    """What the user sees of a message, whose content may be a list of parts."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def save(path: Path, state: Json) -> None:
    """Replaces the file whole. It holds business results, so only its owner can read it."""
    staged = path.with_name(path.name + ".new")
    with open(
        staged, "w", opener=lambda name, flags: os.open(name, flags, 0o600)
    ) as file:
        json.dump(state, file)
        file.flush()
        os.fsync(file.fileno())
    staged.replace(path)
