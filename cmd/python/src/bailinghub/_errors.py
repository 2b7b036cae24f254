"""One exception for each exit class of docs/errors.md. Pending is a result."""

from __future__ import annotations

from collections.abc import Collection

from ._results import DONE, PENDING, Result


class Error(Exception):
    """A command failed. `result` has whatever it got done all the same."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result
        error = result.document.get("error", {})
        self.code: str = error.get("code", "")
        self.message: str = error.get("message") or result.stderr.strip()
        self.next_action: str = error.get("next_action", "")
        self.retryable: bool = error.get("retryable", False)
        self.dispatch: str = error.get("dispatch", "unknown")

    def __str__(self) -> str:
        return ". ".join(filter(None, [self.message, self.next_action]))


class InvalidInput(Error):
    """Exit 3. Nothing changed; fix the call."""


class Blocked(Error):
    """Exit 4. A login, a scope or a task is not in order; ask a person."""


class Refused(Error):
    """Exit 5. An approver, the business system or the Hub said no."""


class Unavailable(Error):
    """Exit 6. This call, or the rest of a batch, was not sent; repeat it."""


class OutcomeUnknown(Error):
    """Exit 7, a bug, or a killed process. It may have run: never use a new id."""


class StorageError(Error):
    """Exit 9. Run `bailinghub doctor`."""


class Conflict(Error):
    """Exit 10. It conflicts with what happened before; look before retrying."""


class ModelStopped(Exception):
    """A model gave no whole reply, or did not finish within its requests."""


_CLASSES: dict[int, type[Error]] = {
    3: InvalidInput,
    4: Blocked,
    5: Refused,
    6: Unavailable,
    7: OutcomeUnknown,
    9: StorageError,
    10: Conflict,
}


def check(result: Result, accepted: Collection[int] = (DONE, PENDING)) -> Result:
    if result.exit not in accepted:
        raise _CLASSES.get(result.exit, OutcomeUnknown)(result)
    return result


def failure(
    exit: int, code: str, message: str, next_action: str, *, retryable: bool = False
) -> Result:
    """Stands in for the answer of a command that could not give one."""
    error = {
        "code": code,
        "message": message,
        "next_action": next_action,
        "retryable": retryable,
        "dispatch": "unknown" if exit == 7 else "not_dispatched",
    }
    return Result(exit, {"error": error})
