"""Approvals that outlive their turn, and their login."""

import pytest
from audit import effects, transcript

import bailinghub


def ask_for_refund(hub, key, turn_id, order):
    with hub.turn("c", turn_id, "Refund", scope=key) as turn:
        return turn.invoke("order_refund", {"order_id": order, "amount": 1}, id="r")


def test_a_watch_yields_each_outcome_until_it_is_reported(sandbox, hub):
    first = ask_for_refund(hub, sandbox.key, "1", "A-1001")
    second = ask_for_refund(hub, sandbox.key, "2", "A-1002")
    sandbox.run("approve", first.invocation_id)
    # An outage does not end it.
    sandbox.run("fault", "down", "--times=8")
    watch = hub.watch(resume=True, every=0.01)
    paid = next(watch)
    assert (paid.invocation_id, paid.ok, paid.conversation) == (
        first.invocation_id,
        True,
        "c",
    )
    sandbox.run("deny", second.invocation_id)
    assert next(watch).state == "denied"

    assert next(hub.watch(resume=False, conversation="c")).ok
    hub.notify(paid, "Paid.")
    assert next(hub.watch(resume=False)).state == "denied"
    assert effects(sandbox) == ["order_refund"]
    assert transcript(sandbox)[-2:] == ["Paid.", "completed"]


def test_a_watch_of_no_conversation_raises(hub):
    with pytest.raises(bailinghub.InvalidInput):
        next(hub.watch(resume=False, conversation="absent"))


def test_a_conversation_continues_after_a_new_login(sandbox, hub):
    waiting = ask_for_refund(hub, sandbox.key, "1", "A-1001")
    key = sandbox.login("renewed")
    assert hub.continue_conversation("c", "c.2") == [key]
    with hub.turn("c.2", "2", "Any news?", scope=key) as turn:
        assert (
            turn.started["earlier_calls"][0]["invocation_id"] == waiting.invocation_id
        )
