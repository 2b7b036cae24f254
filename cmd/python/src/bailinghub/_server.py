"""Keeps a `bailinghub serve` running, and matches its answers to requests.

Threads start the process and do all reading and writing, so that no caller waits
on a pipe, and one client serves any number of threads and event loops.
"""

from __future__ import annotations

import contextlib
import importlib.metadata
import io
import itertools
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ._errors import failure
from ._results import Json, Result

# `serve` skips a longer line, and so cannot say which request it refused.
MAX_LINE = 100 << 20


def find_binary() -> str:
    """Returns the binary that came with this package, or else the one on the path."""
    name = "bailinghub.exe" if sys.platform == "win32" else "bailinghub"
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("bailinghub-cli") or ():
            if file.name == name and os.path.isfile(path := str(file.locate())):
                return os.path.normpath(path)
    if found := shutil.which(name):
        return found
    raise FileNotFoundError("bailinghub is neither in this package nor on the path")


@dataclass(frozen=True)
class Request:
    answer: Future[Result]
    cancel: Callable[[], None]
    """Signals the command, which still answers with how far it got."""


class Server:
    """Starts a process when a request needs one."""

    def __init__(self, binary: str | None, env: Mapping[str, str]) -> None:
        self._binary, self._env = binary, dict(env)
        self._lock = threading.Lock()
        self._process: _Process | None = None
        _servers.add(self)

    def send(self, args: Sequence[str], stdin: str) -> Request:
        params = {"args": args, "stdin": stdin}
        with self._lock:
            if self._process and (request := self._process.send(params)):
                return request
            process = _Process(self._binary, {**os.environ, **self._env})
            request = process.send(params)
            assert request
            process.start()
            weakref.finalize(self, process.end_input)
            self._process = process
            return request

    def close(self) -> Future[None] | None:
        """Lets the running commands finish. The future says when they have."""
        with self._lock:
            process, self._process = self._process, None
        if not process:
            return None
        process.end_input()
        return process.exited

    def leave_to_parent(self) -> None:
        """After a fork, the pipes and threads belong to the other process."""
        if self._process:
            self._process.close_pipes()
        self._lock, self._process = threading.Lock(), None


_servers: weakref.WeakSet[Server] = weakref.WeakSet()


def _after_fork() -> None:
    for server in _servers:
        server.leave_to_parent()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def _promise() -> Future[Any]:
    """A future that stays alive when a task that waits for it is cancelled."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class _Process:
    """One life of `serve`. Nothing is ever sent again to the next one."""

    def __init__(self, binary: str | None, env: dict[str, str]) -> None:
        self._binary, self._env = binary, env
        self._ids = itertools.count(1)
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Result]] = {}
        self._ended = False
        self._pipes: list[Any] = []
        self.exited: Future[None] = _promise()

    def start(self) -> None:
        threading.Thread(target=self._run, name="bailinghub", daemon=True).start()

    def send(self, params: Json) -> Request | None:
        """Returns None if the process has ended."""
        id, answer = next(self._ids), _promise()
        line = _encode({"id": id, "method": "run", "params": params})
        if len(line) > MAX_LINE:
            problem = "the command is longer than 100 MiB"
            answer.set_result(failure(3, "input_too_large", problem, "Send less."))
            return Request(answer, lambda: None)
        with self._lock:
            if self._ended:
                return None
            self._waiting[id] = answer
        self._outbox.put(line)
        cancel = {"method": "cancel", "params": {"id": id}}
        return Request(answer, lambda: self._outbox.put(_encode(cancel)))

    def end_input(self) -> None:
        self._outbox.put(None)

    def close_pipes(self) -> None:
        for pipe in self._pipes:
            pipe.close()

    def _run(self) -> None:
        try:
            process = self._spawn()
        except Exception as problem:  # noqa: BLE001 - each waiting caller raises it
            for answer in self._end():
                answer.set_exception(problem)
            self.exited.set_result(None)
            return
        try:
            self._read()
        finally:
            unanswered = self._end()
            self.end_input()
            result = _result_of_exit(process.wait())
            for answer in unanswered:
                answer.set_result(result)
            self.exited.set_result(None)

    def _spawn(self) -> subprocess.Popen[bytes]:
        # In a group of its own it misses Ctrl-C, and can record the cancelled turn.
        process = subprocess.Popen(
            [self._binary or find_binary(), "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=self._env,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.pid, self._pipes = process.pid, [process.stdin, process.stdout]
        threading.Thread(target=self._write, name="bailinghub", daemon=True).start()
        return process

    def _write(self) -> None:
        # If the process has died, the reader tells the callers.
        with contextlib.suppress(OSError), io.BufferedWriter(self._pipes[0]) as stdin:
            while (line := self._outbox.get()) is not None:
                stdin.write(line)
                stdin.flush()

    def _read(self) -> None:
        with io.BufferedReader(self._pipes[1], 1 << 16) as stdout:
            for line in stdout:
                # A killed process may leave half a line, and one that is too old
                # to know `serve` prints an ordinary error.
                whole = line.endswith(b"\n")
                message = json.loads(line.decode(errors="replace")) if whole else {}
                if "id" in message:
                    result = _result(message)
                    with self._lock:
                        answer = self._waiting.pop(message["id"])
                    answer.set_result(result)

    def _end(self) -> list[Future[Result]]:
        with self._lock:
            self._ended = True
            unanswered, self._waiting = list(self._waiting.values()), {}
        return unanswered


def _encode(message: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def _result_of_exit(code: int) -> Result:
    problem = f"`bailinghub serve` exited with {code}"
    # It chooses these only before it has run anything. On Windows, a killer chooses.
    if code in (3, 6, 9) and sys.platform != "win32":
        advice = "Its reason is on stderr."
        return failure(code, "serve_not_started", problem, advice, retryable=code == 6)
    advice = "Repeat the same step with the same ids."
    return failure(7, "outcome_unknown", problem, advice, retryable=True)


def _result(message: Json) -> Result:
    if refusal := message.get("error"):
        advice = "Correct the input and try again."
        return failure(3, "invalid_input", refusal["message"], advice)
    answer = message["result"]
    document, stdout = answer.get("document", {}), answer.get("stdout", "")
    return Result(answer["exit"], document, stdout, answer["stderr"])
