"""The blocking client and turn: the async ones, run to their end at each call."""

from __future__ import annotations

import functools
from collections.abc import (
    AsyncIterator,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._client import AsyncClient, Path
from ._commands import Blocking, finish
from ._results import Json
from ._turn import AsyncTurn

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(self._async, *args, **kwargs))

    return run


def _blocking_iterator(
    method: Callable[Concatenate[Any, P], AsyncIterator[T]],
) -> Callable[Concatenate[Any, P], Iterator[T]]:
    @functools.wraps(method)
    def run(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        items = method(self._async, *args, **kwargs)

        async def following() -> T | None:
            return await anext(items, None)

        while (item := finish(following())) is not None:
            yield item

    return run


class Turn:
    """Made by `Client.turn`. It is `AsyncTurn` without `await`."""

    def __init__(self, turn: AsyncTurn) -> None:
        self._async = turn
        self.conversation, self.id = turn.conversation, turn.id
        self.message = turn.message

    @property
    def system_prompt(self) -> str:
        return self._async.system_prompt

    def __enter__(self) -> Turn:  # noqa: PYI034 - Self needs Python 3.11
        finish(self._async.__aenter__())
        self.started: Json = self._async.started
        self.closed = self._async.closed
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        cause: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        finish(self._async.__aexit__(kind, cause, traceback))

    def keep_open(self) -> None:
        """Lets the `with` block end without ending the turn. Enter it again later."""
        self._async.keep_open()

    tools = _blocking(AsyncTurn.tools)
    search = _blocking(AsyncTurn.search)
    load = _blocking(AsyncTurn.load)
    invoke = _blocking(AsyncTurn.invoke)
    answer = _blocking(AsyncTurn.answer)
    say = _blocking(AsyncTurn.say)
    complete = _blocking(AsyncTurn.complete)


class Client:
    """`AsyncClient` without `await`. Any number of threads can share it."""

    def __init__(
        self, *, env: Mapping[str, str] | None = None, binary: Path | None = None
    ) -> None:
        self._async = AsyncClient(env=env, binary=binary)
        self._async._commands.waiting = Blocking()

    def __enter__(self) -> Client:  # noqa: PYI034 - Self needs Python 3.11
        return self

    def __exit__(self, *cause: object) -> None:
        self.close()

    def turn(
        self,
        conversation: str,
        id: str,
        message: str,
        *,
        scope: str | Sequence[str],
        task: str | None = None,
    ) -> Turn:
        """A turn for `with`, which acts as the connection keys in `scope`.

        Take both ids from your own records, so that they are the same after a crash.
        """
        return Turn(self._async.turn(conversation, id, message, scope=scope, task=task))

    close = _blocking(AsyncClient.close)
    run = _blocking(AsyncClient.run)
    key = _blocking(AsyncClient.key)
    continue_conversation = _blocking(AsyncClient.continue_conversation)
    begin_login = _blocking(AsyncClient.begin_login)
    finish_login = _blocking(AsyncClient.finish_login)
    call = _blocking(AsyncClient.call)
    batch = _blocking(AsyncClient.batch)
    resume = _blocking(AsyncClient.resume)
    watch = _blocking_iterator(AsyncClient.watch)
    notify = _blocking(AsyncClient.notify)
