"""The pytest fixture `bailinghub_sandbox`: a sandbox Hub, a private home and a login."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from collections.abc import Iterator

import pytest

from ._blocking import Client
from ._results import Json, Result
from ._server import find_binary


class Sandbox:
    """A running sandbox. docs/sandbox.md has its tools, faults and state."""

    def __init__(self, url: str, client: Client) -> None:
        self.url, self.client = url, client
        self.key = self.login("shop")
        """The key of the connection `shop`: alice, in the demo's shop."""

    def login(
        self,
        name: str,
        *,
        account: str = "alice",
        app: str = "shop",
        workspace: str = "orders",
    ) -> str:
        """Adds a connection, and returns its key."""
        browser = shlex.join(
            [find_binary(), "sandbox", "consent", "--account", account]
        )
        with Client(env={"BROWSER": browser}) as client:
            where = f"--hub={self.url}", f"--app={app}", f"--workspace={workspace}"
            return str(client.run("connection", "add", *where, "--", name)["key"])

    def run(self, *args: str) -> Result:
        """Runs a `bailinghub sandbox` command, such as `run("approve", "--all")`."""
        return self.client.run("sandbox", *args)

    def state(self) -> Json:
        """What really happened: `effects`, `runs`, `archives` and more."""
        return self.run("state").document


@pytest.fixture
def bailinghub_sandbox(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Sandbox]:
    """Points the environment at a new sandbox, for clients that the test starts."""
    # A test must never reach the developer's own store, logins or Hub.
    for name in [name for name in os.environ if name.startswith("BAILINGHUB_")]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("bailinghub") / "home"
    monkeypatch.setenv("BAILINGHUB_HOME", str(home))
    monkeypatch.setenv("BAILINGHUB_ALLOW_FILE_CREDENTIAL_STORE", "true")
    with subprocess.Popen(
        [find_binary(), "sandbox", "serve"], stdout=subprocess.PIPE
    ) as hub:
        assert hub.stdout
        client = Client()
        try:
            url = json.loads(hub.stdout.readline())["url"]
            monkeypatch.setenv("BAILINGHUB_HUB_URL", url)
            yield Sandbox(url, client)
        finally:
            # The sandbox goes first, so that no held request keeps the client waiting.
            hub.kill()
            client.close()
