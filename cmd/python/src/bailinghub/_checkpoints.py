"""Keeps a turn's model replies, so that a restart runs the very same calls."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Protocol

from ._results import Json
from ._turn import AsyncTurn


class Checkpoints(Protocol):
    """Text that is written once for each key. A dict is one, until the program ends."""

    def get(self, key: str, /) -> str | None: ...

    def setdefault(self, key: str, value: str, /) -> str:
        """Durably saves the value unless the key has one, and returns the key's."""
        ...


Where = Checkpoints | str | os.PathLike[str]


class Folder:
    """One private file for each key."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)

    def get(self, key: str, /) -> str | None:
        try:
            return (self._path / key).read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def setdefault(self, key: str, value: str, /) -> str:
        if not self._path.is_dir():
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            _sync_folder(self._path.parent)
        descriptor, staged = tempfile.mkstemp(dir=self._path)
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(value)
                file.flush()
                os.fsync(file.fileno())
            # Unlike a rename, a link fails if another process came first.
            with contextlib.suppress(FileExistsError):
                os.link(staged, self._path / key)
        finally:
            os.unlink(staged)
        _sync_folder(self._path)
        return (self._path / key).read_text(encoding="utf-8")


def _sync_folder(path: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Journal:
    """The steps of one turn, by name."""

    def __init__(self, turn: AsyncTurn, where: Where) -> None:
        self._store = Folder(where) if isinstance(where, str | os.PathLike) else where
        self._offload = turn._commands.waiting.offload
        # With the scope, so that no other home's or person's steps can be replayed.
        identity = [turn.conversation, turn.id, sorted(set(turn._scope))]
        self._prefix = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:40]

    async def read(self, step: str) -> Json | None:
        saved = await self._offload(self._store.get, f"{self._prefix}-{step}")
        return None if saved is None else dict(json.loads(saved))

    async def write(self, step: str, content: Json) -> Json:
        """Returns what was saved first, which a second run of the turn must follow."""
        key, value = f"{self._prefix}-{step}", json.dumps(content)
        return dict(json.loads(await self._offload(self._store.setdefault, key, value)))
