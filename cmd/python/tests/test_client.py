import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest
from audit import effects, transcript

import bailinghub
from bailinghub import AsyncClient, Client, Format

NOTE = {"order_id": "A-1001", "note": "Fragile"}
REFUND = {"order_id": "A-1001", "amount": 12.5}


def serve_pid(client):
    return getattr(client, "_async", client)._commands.server._process.pid


def test_a_repeated_turn_writes_and_archives_once(sandbox, hub):
    for repeat in False, True:
        with hub.turn("c", "1", "Note it", scope=sandbox.key) as turn:
            assert turn.closed == repeat
            outcome = turn.invoke("order_note_add", NOTE, id="note")
            assert (outcome.ok, outcome.replayed) == (True, repeat)
            turn.say("Working", id="progress")
            turn.complete("Noted", usage={"prompt_tokens": 7})
    assert effects(sandbox) == ["order_note_add"]
    assert transcript(sandbox) == ["Note it", "Working", "Noted", "completed"]
    assert sandbox.state()["runs"][0]["usage"]["input_tokens"] == 7


def test_text_and_ids_are_never_flags(sandbox, hub):
    text = "--help\n茶 🍵\u2028end"
    with hub.turn("--all", "-h", text, scope=sandbox.key) as turn:
        turn.invoke("order_note_add", {**NOTE, "note": text}, id="--allow-duplicate")
        with pytest.raises(bailinghub.InvalidInput) as raised:
            turn.invoke("--help", {}, id="x")
        assert raised.value.code != "usage"
    assert sandbox.state()["effects"][0]["arguments"]["note"] == text
    assert transcript(sandbox) == [text, "completed"]


@pytest.mark.parametrize(
    ("cause", "status"), [(ValueError, "failed"), (KeyboardInterrupt, "cancelled")]
)
def test_a_turn_ends_as_its_body_does(sandbox, hub, cause, status):
    with pytest.raises(cause), hub.turn("c", "1", "Hello", scope=sandbox.key):
        raise cause
    assert transcript(sandbox) == ["Hello", status]


def test_a_turn_stays_open_for_a_step_that_can_be_repeated(sandbox, hub):
    def note():
        with hub.turn("c", "1", "Hello", scope=sandbox.key) as turn:
            return turn.invoke("order_note_add", NOTE, id="note")

    sandbox.run("fault", "drop-request", "--times=-1")
    with pytest.raises(bailinghub.OutcomeUnknown):
        note()
    sandbox.run("fault", "clear")
    assert note().state == "executed"
    assert len(sandbox.state()["effects"]) == 1
    assert transcript(sandbox) == ["Hello", "completed"]


def test_the_bodys_error_outlives_a_failure_to_end_the_turn(sandbox, hub, caplog):
    with pytest.raises(ValueError), hub.turn("c", "1", "Hello", scope=sandbox.key):
        sandbox.run("revoke", "--account=alice")
        raise ValueError
    assert "ending the turn failed too" in caplog.text


def test_a_refused_answer_does_not_leave_the_turn_open(sandbox, hub):
    with (
        pytest.raises(bailinghub.InvalidInput),
        hub.turn("c", "1", "Hello", scope=sandbox.key) as turn,
    ):
        turn.complete("half an emoji \ud83d")
    assert transcript(sandbox) == ["Hello", "failed"]


def test_a_turn_requires_its_own_scope(sandbox, hub):
    with pytest.raises(bailinghub.InvalidInput), hub.turn("c", "1", "Hi", scope=[]):
        pass
    with hub.turn("d", "1", "Hi", scope=hub.key("shop")):
        pass
    bob = sandbox.login("bob", account="bob")
    with (
        pytest.raises(bailinghub.Conflict) as raised,
        hub.turn("d", "2", "Hi", scope=bob),
    ):
        pass
    assert raised.value.code == "scope_frozen"
    assert len(sandbox.state()["runs"]) == 1


def test_a_turn_works_under_its_task(sandbox, hub, tmp_path):
    hub.run("scope", "set", sandbox.key, "--lock", "--conversation=c")
    members = tmp_path / "members.json"
    members.write_text(
        json.dumps(hub.run("task", "members", "--conversation=c").document)
    )
    task = sandbox.run(
        "task", "create", f"--members={members}", "--tools=order_note_add"
    )["task_id"]
    with hub.turn("c", "1", "Note it", scope=sandbox.key, task=task) as turn:
        turn.invoke("order_note_add", NOTE, id="note")
    assert (
        hub.run("task", "show", "--conversation=c")["counters"]["write_consumed"] == 1
    )


def test_the_host_finds_and_loads_tools_across_systems(hub, two_systems):
    with hub.turn("c", "1", "Hi", scope=two_systems) as turn:
        refs = {
            e["workspace"]: e["authorization_ref"] for e in turn.started["directory"]
        }
        before = turn.system_prompt
        added = turn.load("order_get", ref=refs["orders"])["prompt"]
        turn.load("order_get", ref=refs["orders"])
        assert turn.system_prompt == before + added
        assert any(t["name"].endswith("order_get") for t in turn.tools("anthropic"))
        turn.search("stock level", ref=refs["stock"])
        assert turn.invoke("stock_get", {"sku": "MUG-1"}, ref=refs["stock"]).ok


@pytest.mark.parametrize("format", typing.get_args(Format))
def test_an_answer_raises_only_what_a_model_cannot_act_on(sandbox, hub, format):
    def call(id, **arguments):
        return {"id": id, "name": "order_note_add", "arguments": {**NOTE, **arguments}}

    with hub.turn("c", "1", "Hi", scope=sandbox.key) as turn:
        results = turn.answer([call("a"), call("b", order_id="?")], format)
        assert [result.exit for result in results] == [0, 5]
        with pytest.raises(bailinghub.InvalidInput):
            turn.answer([{"not": "a call"}], format)
        sandbox.run("fault", "reconcile")
        with pytest.raises(bailinghub.OutcomeUnknown) as raised:
            turn.answer([call("c", note="c"), call("d", note="d")], format)
        assert raised.value.code == "reconciliation_required"
        assert len(effects(sandbox)) == 3


def test_pending_is_a_result_and_each_other_exit_an_exception(sandbox, hub, tmp_path):
    def fails(kind, code, arguments, id, client=hub):
        with pytest.raises(kind) as raised:
            client.call("order_note_add", arguments, connection="shop", id=id)
        assert raised.value.code == code
        return raised.value

    waiting = hub.call(
        "order_refund", REFUND, connection="shop", id="refund", wait=0.01
    )
    assert (waiting.pending, waiting.ok, waiting.state) == (
        True,
        False,
        "awaiting_approval",
    )
    sandbox.run("approve", waiting.invocation_id)
    assert hub.resume(waiting.invocation_id).data["refunded"] == 12.5

    fails(bailinghub.InvalidInput, "call_id_required", NOTE, None)
    refused = fails(
        bailinghub.Refused, "business_rejected", {**NOTE, "order_id": "?"}, "a"
    )
    assert pickle.loads(pickle.dumps(refused)).result["business_status"] == 404
    fails(bailinghub.Conflict, "id_conflict", NOTE, "refund")
    sandbox.run("fault", "reconcile")
    assert not fails(
        bailinghub.OutcomeUnknown, "reconciliation_required", NOTE, "b"
    ).retryable
    sandbox.run("fault", "down")
    assert fails(
        bailinghub.Unavailable, "hub_unreachable", {**NOTE, "note": "c"}, "c"
    ).retryable
    sandbox.run("fault", "clear")
    with pytest.raises(bailinghub.Blocked):
        hub.key("nobody")
    with (
        Client(env={"BAILINGHUB_HOME": str(tmp_path / "none")}) as lost,
        pytest.raises(bailinghub.StorageError),
    ):
        lost.run("status")
    assert effects(sandbox) == ["order_refund", "order_note_add"]


def test_a_killed_process_is_replaced_and_nothing_is_sent_again(sandbox, hub):
    with Client() as host, ThreadPoolExecutor() as pool:
        sandbox.run("fault", "hold-response")
        first = pool.submit(
            host.call, "order_note_add", NOTE, connection="shop", id="n"
        )
        sandbox.run("await", "--held=1")
        os.kill(serve_pid(host), signal.SIGKILL)
        assert isinstance(first.exception(), bailinghub.OutcomeUnknown)
        assert first.exception().retryable
        sandbox.run("release")
        assert host.call("order_note_add", NOTE, connection="shop", id="n").ok
    assert effects(sandbox) == ["order_note_add"]


def test_a_process_that_cannot_start_says_why(sandbox, tmp_path):
    with Client(binary=tmp_path / "absent") as client:
        for _ in range(2):
            with pytest.raises(FileNotFoundError):
                client.run("version")
    homeless = {"BAILINGHUB_HOME": "~/home", "HOME": ""}
    with Client(env=homeless) as client, pytest.raises(bailinghub.Error) as raised:
        client.key("shop")
    assert (raised.value.code, raised.value.dispatch) == (
        "serve_not_started",
        "not_dispatched",
    )


def test_a_command_too_long_to_be_answered_is_refused(hub):
    with pytest.raises(bailinghub.InvalidInput):
        hub.run("version", stdin="x" * (100 << 20))
    assert hub.run("version", "--get=platform").stdout.count("/") == 1


def test_a_cancelled_task_stops_its_call_and_cancels_its_turn(sandbox):
    async def converse(client):
        async with client.turn("c", "1", "Refund", scope=sandbox.key) as turn:
            await turn.invoke("order_refund", REFUND, id="r", wait=3600)

    async def main():
        async with AsyncClient() as client:
            task = asyncio.create_task(converse(client))
            await client.run("sandbox", "await", "--approvals=1")
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())
    assert transcript(sandbox) == ["Refund", "cancelled"]
    assert effects(sandbox) == []


def test_ctrl_c_cancels_the_turn(sandbox):
    host = f"""
import bailinghub, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
with bailinghub.Client() as hub, hub.turn("c", "1", "Refund", scope={sandbox.key!r}) as turn:
    turn.invoke("order_refund", {REFUND}, id="r", wait=3600)
"""
    with subprocess.Popen(
        [sys.executable, "-c", host], start_new_session=True, stderr=subprocess.PIPE
    ) as process:
        sandbox.run("await", "--approvals=1", "--timeout=1m")
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate()[1].endswith(b"KeyboardInterrupt\n")
    assert transcript(sandbox) == ["Refund", "cancelled"]


def test_200_turns_are_in_flight_at_once(sandbox):
    async def converse(client, id):
        async with client.turn(id, "1", "Note it", scope=sandbox.key) as turn:
            return (
                await turn.invoke("order_note_add", {**NOTE, "note": id}, id="n")
            ).ok

    async def main():
        async with AsyncClient() as client:
            return await asyncio.gather(*(converse(client, str(i)) for i in range(200)))

    # The Hub answers none until it has them all.
    sandbox.run("fault", "gather", "--times=200")
    assert asyncio.run(main()) == [True] * 200
    assert len(effects(sandbox)) == 200


def test_a_full_pipe_does_not_block_the_loop(sandbox):
    async def main():
        async with AsyncClient() as client:
            await client.run("version")
            os.kill(serve_pid(client), signal.SIGSTOP)
            large = asyncio.create_task(client.run("version", stdin="x" * (1 << 20)))
            await asyncio.sleep(0)
            assert not large.done()
            os.kill(serve_pid(client), signal.SIGCONT)
            return await large

    assert asyncio.run(main()).exit == 0


def test_a_forked_worker_gets_a_process_of_its_own(sandbox):
    host = """
import bailinghub, os
with bailinghub.Client() as hub:
    key = hub.key("shop")
    closed, close = os.pipe()
    if os.fork() == 0:
        os.close(close)
        os.read(closed, 1)
        print(hub.key("shop") == key, flush=True)
        os._exit(0)
os.close(close)
os.wait()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", host], timeout=60) == b"True\n"
    )
