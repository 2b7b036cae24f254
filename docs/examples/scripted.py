"""Runs the agent against the sandbox, with a script in place of a model.

usage: scripted.py CONNECTION_KEY CONVERSATION CHECKPOINT_FILE
"""

from __future__ import annotations

import json
import sys
import uuid
from pathlib import Path

from agent import run_turn
from bailinghub import Failure, Json, Turn, run


def add_note(note: str) -> Json:
    arguments = json.dumps({"order_id": "A-1001", "note": note})
    # Like a real model, it invents a new id every time that it is asked.
    return {
        "id": f"call_{uuid.uuid4().hex}",
        "type": "function",
        "function": {"name": "order_note_add", "arguments": arguments},
    }


def model(messages: list[Json], tools: list[Json]) -> tuple[Json, Json]:
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    results = [json.loads(m["content"]) for m in messages if m["role"] == "tool"]
    if results:
        outcomes = [r["error"]["code"] if "error" in r else r["state"] for r in results]
        return {"role": "assistant", "content": f"Notes: {', '.join(outcomes)}."}, usage
    if not any(tool["function"]["name"] == "order_note_add" for tool in tools):
        return {"role": "assistant", "content": "I have no tool for notes."}, usage
    calls = [add_note("Fragile"), add_note("Gift")]
    return {
        "role": "assistant",
        "content": "Adding two notes.",
        "tool_calls": calls,
    }, usage


def main(key: str, conversation: str, checkpoint: str) -> int:
    try:
        run("scope", "set", key, "--lock", f"--conversation={conversation}")
        turn = Turn(conversation, "1")
        print(run_turn(turn, "Add two notes to order A-1001", model, Path(checkpoint)))
    except Failure as failure:
        print(f"stopped with {failure.exit_code}: {failure}", file=sys.stderr)
        return failure.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
