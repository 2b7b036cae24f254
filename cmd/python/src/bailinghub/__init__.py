"""Act on business systems through BailingHub. See docs/python.md."""

from ._blocking import Client, Turn
from ._checkpoints import Checkpoints
from ._client import AsyncClient
from ._errors import (
    Blocked,
    Conflict,
    Error,
    InvalidInput,
    ModelStopped,
    OutcomeUnknown,
    Refused,
    StorageError,
    Unavailable,
)
from ._results import Answer, Batch, Connection, Json, Login, Outcome, Result
from ._server import find_binary
from ._turn import AsyncTurn, Format

__all__ = [
    "Answer",
    "AsyncClient",
    "AsyncTurn",
    "Batch",
    "Blocked",
    "Checkpoints",
    "Client",
    "Conflict",
    "Connection",
    "Error",
    "Format",
    "InvalidInput",
    "Json",
    "Login",
    "ModelStopped",
    "Outcome",
    "OutcomeUnknown",
    "Refused",
    "Result",
    "StorageError",
    "Turn",
    "Unavailable",
    "find_binary",
]
