"""Runs commands for both kinds of client.

Everything above this file is written once, as coroutines. With `Blocking` in place
of `Awaiting` they never suspend, so `finish` can run them without an event loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from datetime import timedelta
from typing import Any, TypeVar

from ._errors import check
from ._results import DONE, Result
from ._server import Request, Server

log = logging.getLogger("bailinghub")

T = TypeVar("T")
R = TypeVar("R", bound=Result)

Duration = float | timedelta
"""A number is in seconds."""


class Awaiting:
    """Waits as asyncio does."""

    async def result(self, future: Future[T]) -> T:
        return await asyncio.wrap_future(future)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[..., T], *args: Any) -> T:
        return await asyncio.to_thread(work, *args)


class Blocking(Awaiting):
    """Waits by blocking its thread."""

    async def result(self, future: Future[T]) -> T:
        return future.result()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251 - there is no loop to block

    async def offload(self, work: Callable[..., T], *args: Any) -> T:
        return work(*args)


def finish(steps: Coroutine[Any, Any, T]) -> T:
    try:
        steps.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    steps.close()
    raise TypeError("a blocking client was given something async; use AsyncClient")


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def duration(value: Duration | None) -> str | None:
    return None if value is None else f"{seconds(value):f}s"


def line(command: str, *positional: str, **flags: object) -> list[str]:
    """Spells a command so that no value can pass for a flag."""
    words = command.split()
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return [*words, "--", *positional]


def as_a(kind: type[R], result: Result) -> R:
    return kind(result.exit, result.document, result.stdout, result.stderr)


def _reported(result: Result) -> Result:
    # Such as a login that is about to end. A failure's line is in its error.
    if result.exit == DONE and result.stderr:
        log.warning("%s", result.stderr.rstrip())
    return check(result)


class Commands:
    def __init__(self, server: Server, waiting: Awaiting) -> None:
        self.server, self.waiting = server, waiting

    async def run(self, args: Sequence[str], stdin: str = "") -> Result:
        (result,) = await self.collect([self.server.send(args, stdin)])
        return _reported(result)

    async def save(self, args: Sequence[str], stdin: str = "") -> Result:
        """Runs a command that records text, even if its caller is cancelled."""
        return _reported(
            await self.waiting.result(self.server.send(args, stdin).answer)
        )

    async def collect(self, requests: Sequence[Request]) -> list[Result]:
        """Waits for every answer. A cancelled caller cancels the commands."""
        try:
            return [await self.waiting.result(each.answer) for each in requests]
        except BaseException as cause:
            for each in requests:
                each.cancel()
            # They have stopped before the caller goes on, for example to end its turn.
            if not isinstance(cause, GeneratorExit):
                for each in requests:
                    with contextlib.suppress(Exception):
                        await self.waiting.result(each.answer)
            raise
