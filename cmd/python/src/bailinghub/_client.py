"""The client: each method is one command of docs/commands.md."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from ._commands import Awaiting, Commands, Duration, as_a, duration, line, log, seconds
from ._errors import Error, check
from ._results import DONE, Batch, Connection, Login, Outcome, Result
from ._server import Server
from ._turn import AsyncTurn

Path = str | os.PathLike[str]


class AsyncClient:
    """Runs commands in one `bailinghub serve`, which starts when it is needed.

    One client serves a whole program. `env` is added to the program's variables.
    """

    def __init__(
        self, *, env: Mapping[str, str] | None = None, binary: Path | None = None
    ) -> None:
        server = Server(None if binary is None else os.fspath(binary), env or {})
        self._commands = Commands(server, Awaiting())

    async def __aenter__(self) -> AsyncClient:  # noqa: PYI034 - Self needs Python 3.11
        return self

    async def __aexit__(self, *cause: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Waits for the running commands, and ends the process."""
        if exited := self._commands.server.close():
            await self._commands.waiting.result(exited)

    async def run(self, *args: str, stdin: str = "") -> Result:
        """Runs any command, such as `run("sync", "--all")`."""
        return await self._commands.run(args, stdin)

    def turn(
        self,
        conversation: str,
        id: str,
        message: str,
        *,
        scope: str | Sequence[str],
        task: str | None = None,
    ) -> AsyncTurn:
        """A turn for `async with`, which acts as the connection keys in `scope`.

        Take both ids from your own records, so that they are the same after a crash.
        """
        keys = [scope] if isinstance(scope, str) else list(scope)
        return AsyncTurn(self._commands, conversation, id, message, keys, task)

    async def key(self, name: str) -> str:
        """The key of a connection's current login, which the Hub has just accepted."""
        return str((await self._commands.run(line("connection status", name)))["key"])

    async def continue_conversation(self, old: str, new: str) -> list[str]:
        """Starts `new` with the current logins of `old`'s people. Returns its scope."""
        scope = await self._commands.run(line("conversation continue", old, new))
        return [member["connection_key"] for member in scope["authorizations"]]

    async def begin_login(
        self, name: str, *, hub: str, app: str, workspace: str
    ) -> Login:
        """Returns the address at which a person consents."""
        args = line("connection begin", name, hub=hub, app=app, workspace=workspace)
        return as_a(Login, await self._commands.run(args))

    async def finish_login(
        self, login_id: str, callback: str, *, expect_identity: str | None
    ) -> Connection:
        """Takes the address that the person's browser ended on.

        With `expect_identity=None`, whoever consented gets the connection's name.
        """
        args = line(
            "connection finish",
            login_id,
            callback=callback,
            expect_identity=expect_identity,
        )
        return as_a(Connection, await self._commands.run(args))

    async def call(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        connection: str,
        id: str | None = None,
        reason: str | None = None,
        wait: Duration | None = None,
    ) -> Outcome:
        """Runs one action outside any turn. A write needs an id, and runs once."""
        args = line(
            "call",
            tool,
            connection=connection,
            id=id,
            reason=reason,
            wait=duration(wait),
            args_file="-",
        )
        result = await self._commands.run(args, json.dumps(dict(arguments)))
        return as_a(Outcome, result)

    async def batch(
        self,
        tool: str,
        rows: Path | Iterable[Mapping[str, Any]],
        *,
        connection: str,
        id: str,
        reason: str | None = None,
        wait: Duration | None = None,
        parallel: int | None = None,
        rate: str | None = None,
        expect: str | None = None,
        report: Path | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        dry_run: bool = False,
    ) -> Batch:
        """Runs one action for each row of a file or a list. `id` is like "n-{sku}"."""
        if isinstance(rows, str | os.PathLike):
            file, stdin = os.path.abspath(rows), ""
        else:
            file, stdin = "-", "".join(json.dumps(dict(row)) + "\n" for row in rows)
        args = line(
            "batch",
            tool,
            file,
            connection=connection,
            id=id,
            reason=reason,
            wait=duration(wait),
            parallel=parallel,
            rate=rate,
            expect=expect,
            report=None if report is None else os.path.abspath(report),
            sheet=sheet,
            encoding=encoding,
            dry_run=dry_run,
        )
        return as_a(Batch, await self._commands.run(args, stdin))

    async def resume(
        self, invocation_id: str, *, wait: Duration | None = None
    ) -> Outcome:
        """Continues a pending call, which runs it if it is approved."""
        args = line("invocation resume", invocation_id, wait=duration(wait))
        return as_a(Outcome, await self._commands.run(args))

    async def watch(
        self, *, resume: bool, conversation: str | None = None, every: Duration = 5
    ) -> AsyncIterator[Outcome]:
        """Yields each call that got its outcome after its turn had ended, for ever.

        With `resume`, approved calls are run. Until `notify` has reported a call,
        every new watch yields it again. An outage is logged, and waited out.
        """
        args = line(
            "invocation watch",
            all=conversation is None,
            conversation=conversation,
            resume=resume,
            once=True,
        )
        commands, trouble = self._commands, ""
        seen: set[tuple[str, str, Any]] = set()
        while True:
            (result,) = await commands.collect([commands.server.send(args, "")])
            if result.exit == 3 or Error(result).code in ("store_moved", "store_key"):
                check(result)
            if (now := str(Error(result))) and now != trouble:
                log.warning("%s", now)
            trouble, listed = now, set()
            for each in filter(None, result.stdout.split("\n")):
                call = Outcome(DONE, json.loads(each))
                news = call.invocation_id, call.state, call.document.get("settled")
                listed.add(news)
                if news not in seen:
                    yield call
            seen = listed if result.exit == DONE else seen | listed
            await commands.waiting.sleep(seconds(every))

    async def notify(self, about: Outcome, text: str) -> Result:
        """Archives what the host told the user about a call that `watch` yielded."""
        args = line(
            "turn notify",
            conversation=about.conversation,
            about=about.invocation_id,
            message_file="-",
        )
        return await self._commands.save(args, text)
