"""A small wrapper for the bailinghub command. Copy it into your own host."""

from __future__ import annotations

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

Json = dict[str, Any]


class Exit(IntEnum):
    """The exit codes. Treat any other like UNKNOWN."""

    DONE = 0
    INVALID = 3
    BLOCKED = 4
    REFUSED = 5
    UNAVAILABLE = 6
    UNKNOWN = 7
    PENDING = 8
    STORAGE = 9
    CONFLICT = 10


# A model can act on these. The rest need a person or a later run.
FOR_MODEL = (Exit.DONE, Exit.INVALID, Exit.REFUSED, Exit.PENDING, Exit.CONFLICT)
RETRY_PAUSES = (0.2, 1.0)


class Failure(Exception):
    """A step that the host cannot get past now. Repeating it later is safe."""

    def __init__(self, exit_code: int, reason: str) -> None:
        super().__init__(reason or f"bailinghub exited with {exit_code}")
        self.exit_code = exit_code


def run(*args: str, stdin: str = "", accept: tuple[Exit, ...] = (Exit.DONE,)) -> Json:
    """Runs one command, and repeats it unchanged while it says that may help."""
    pauses = list(RETRY_PAUSES)
    while True:
        # Bytes, so that neither the locale nor newline translation changes the text.
        done = subprocess.run(
            ["bailinghub", *args],
            input=stdin.encode(),
            capture_output=True,
            check=False,
        )
        if done.returncode in accept:
            document: Json = json.loads(done.stdout)
            return document
        temporary = done.returncode in (Exit.UNAVAILABLE, Exit.UNKNOWN)
        if not (pauses and temporary and json.loads(done.stdout)["error"]["retryable"]):
            raise Failure(done.returncode, done.stderr.decode(errors="replace").strip())
        time.sleep(pauses.pop(0))


@dataclass(frozen=True)
class Turn:
    """One turn of a conversation whose scope is set. Every method can be repeated."""

    conversation: str
    id: str
    format: str = "openai"

    def _run(
        self, *args: str, stdin: str = "", accept: tuple[Exit, ...] = (Exit.DONE,)
    ) -> Json:
        ids = f"--conversation={self.conversation}", f"--turn={self.id}"
        return run(*args, *ids, stdin=stdin, accept=accept)

    def start(self, message: str) -> Json:
        return self._run(
            "turn", "start", "--require-scope", "--message-file=-", stdin=message
        )

    def tools(self) -> list[Json]:
        return list(self._run("tools", "list", f"--format={self.format}")["tools"])

    def say(self, message_id: str, text: str) -> None:
        """Archives text that the user sees before the final answer."""
        flags = f"--id={message_id}", "--role=assistant", "--message-file=-"
        self._run("turn", "message", *flags, stdin=text)

    def call(self, call_id: str, tool_call: Json) -> Json:
        """Answers one of the model's tool calls. The result is safe to show it."""
        flags = f"--call-id={call_id}", "--tool-call=-"
        return self._run(
            "invoke", *flags, stdin=json.dumps(tool_call), accept=FOR_MODEL
        )

    def call_all(self, calls: dict[str, Json]) -> list[Json]:
        """Answers calls side by side, in their order. If one fails, the rest still finish."""
        with ThreadPoolExecutor(max_workers=16) as pool:
            running = [pool.submit(self.call, *call) for call in calls.items()]
        return [call.result() for call in running]

    def complete(
        self, answer: str, usage: list[Json], status: str = "completed"
    ) -> Json:
        """Ends the turn. What is still undelivered goes with `bailinghub sync`."""
        flags = f"--status={status}", f"--usage={json.dumps(usage)}", "--message-file=-"
        return self._run(
            "turn", "complete", *flags, stdin=answer, accept=(Exit.DONE, Exit.PENDING)
        )
