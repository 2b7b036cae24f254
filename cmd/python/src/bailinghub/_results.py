"""What commands return. docs/json.md lists the fields of each document."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

DONE, PENDING = 0, 8


@dataclass(frozen=True)
class Result:
    """A command's exit code and output. `result["name"]` reads its document."""

    exit: int
    document: Json = field(default_factory=dict)
    stdout: str = ""
    """What the command printed, if that is not one JSON document."""
    stderr: str = ""

    @property
    def pending(self) -> bool:
        """It awaits an approval, a rate limit or delivery. Repeat it later."""
        return self.exit == PENDING

    def __getitem__(self, name: str) -> Any:
        return self.document[name]

    def __contains__(self, name: str) -> bool:
        return name in self.document


class _Field(Generic[T]):
    """Gives a type to the document's field of the same name."""

    def __init__(self, absent: T) -> None:
        self._absent = absent

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, owner: type) -> T:
        value: T = (result.document if result else {}).get(self._name, self._absent)
        return value


class Outcome(Result):
    """The state of one business call. Only `ok` means that it ran."""

    ok = _Field(False)
    state = _Field("")
    tool = _Field("")
    text = _Field("")
    data = _Field[Any](None)
    replayed = _Field(False)
    invocation_id = _Field("")
    approval_id = _Field[Any](None)
    conversation = _Field("")


class Batch(Result):
    """The counts of a batch. `batch["rows"]` has each row's state."""

    total = _Field(0)
    executed = _Field(0)
    replayed = _Field(0)


class Login(Result):
    """A login that has begun. The person opens `url`."""

    login_id = _Field("")
    url = _Field("")
    expires_at = _Field("")


class Connection(Result):
    """One person's login to one workspace. A scope takes its `key`."""

    name = _Field("")
    key = _Field("")
    expires_at = _Field("")


@dataclass(frozen=True)
class Answer:
    """How an adapter's run ended."""

    text: str
    messages: list[Any]
    """The chat so far in the library's own form, as the next turn's history."""
    interrupts: tuple[Any, ...] = ()
    """What a LangGraph run is paused on. Its turn is then still open."""
