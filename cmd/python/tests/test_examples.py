"""Runs docs/examples as they are."""

import ast
import asyncio
import importlib.util
import queue
import subprocess
import sys

import pytest
from audit import CHECKOUT, effects, transcript
from scripted_model import refund

import bailinghub

EXAMPLES = CHECKOUT / "docs" / "examples"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name):
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("name", "most"),
    [("two_systems_langgraph", 15), ("two_systems_agents", 15), ("desk", 40)],
)
def test_an_example_stays_short(name, most):
    source = (EXAMPLES / f"{name}.py").read_text()
    after_docstring = source.splitlines()[ast.parse(source).body[0].end_lineno :]
    code = [line for line in after_docstring if line.strip()[:1] not in ("", "#")]
    assert len(code) <= most


def test_the_streaming_agent(sandbox, model):
    model.script = refund
    host = [sys.executable, EXAMPLES / "agent.py", "shop", "c", "1", "Refund"]
    assert subprocess.check_output(host) == b"Asking.Refund: awaiting_approval."


def test_two_systems_with_langgraph(sandbox, model, two_systems):
    example = load("two_systems_langgraph")
    with example.hub:
        assert example.answer("812", "1", "Please").text == "Done: executed, executed."
    assert sorted(effects(sandbox)) == ["order_note_add", "stock_adjust"]


def test_two_systems_with_the_agents_sdk(sandbox, model, two_systems):
    example = load("two_systems_agents")

    async def main():
        async with example.hub:
            return await example.answer("812", "1", "Please")

    assert asyncio.run(main()).text == "Done: executed, executed."
    assert sorted(effects(sandbox)) == ["order_note_add", "stock_adjust"]


def test_the_desk_announces_a_refund_that_was_approved_while_it_was_down(
    sandbox, hub, model
):
    from fastapi.testclient import TestClient

    def log_in(web, staff, account):
        headers = {"Staff": staff}
        begun = web.post("/login", headers=headers).json()
        consent = "consent", f"--account={account}", "--no-follow", begun["url"]
        pasted = {"address": sandbox.run(*consent)["callback_url"]}
        return web.post(f"/login/{begun['id']}", headers=headers, json=pasted).json()

    model.script = refund
    with TestClient(load("desk").app) as web:
        with pytest.raises(bailinghub.Blocked):
            log_in(web, "sandbox:carol", account="bob")
        for account in "bob", "carol":
            staff = f"sandbox:{account}"
            assert log_in(web, staff, account) == staff
            sent = web.put(
                "/tickets/7/messages/1",
                headers={"Staff": staff},
                json={"text": "Refund"},
            )
            assert sent.json() == "Refund: awaiting_approval."

    (of_bob,) = hub.run("invocation", "list", "--conversation=sandbox:bob/7")[
        "invocations"
    ]
    sandbox.run("approve", of_bob["invocation_id"])
    desk, told = load("desk"), queue.Queue()
    desk.tell = lambda *news: told.put(news)
    with TestClient(desk.app):
        assert told.get(timeout=60) == ("sandbox:bob/7", "order_refund: executed")
    assert [effect["account"] for effect in sandbox.state()["effects"]] == ["bob"]
    assert transcript(sandbox, 0) == [
        *["Refund", "Asking.", "Refund: awaiting_approval.", "completed"],
        *["order_refund: executed", "completed"],
    ]
