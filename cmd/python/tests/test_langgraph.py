"""Approvals as interrupts."""

import hosts
import pytest
from audit import effects, transcript
from scripted_model import Say, refund

import bailinghub

every_graph = pytest.mark.parametrize("host", hosts.GRAPHS)


@pytest.fixture
def job(sandbox, model, tmp_path):
    model.script = refund
    return hosts.Job([sandbox.key], tmp_path)


@every_graph
@pytest.mark.parametrize("verdict", ["approve", "deny"])
def test_only_the_hubs_verdict_ends_an_interrupt(host, verdict, job, sandbox):
    (paused,) = host(job).interrupts
    assert paused.value["tool"] == "order_refund"
    assert paused.value["state"] == "awaiting_approval"
    for job.options in {}, {"resume": "approved"}, {"resume": True}:
        assert len(host(job).interrupts) == 1
    assert effects(sandbox) == []

    sandbox.run(verdict, paused.value["invocation_id"])
    job.options = {}
    answer = "Refund: executed." if verdict == "approve" else "Refund: denied."
    assert host(job).text == answer
    assert len(sandbox.state()["approvals"]) == 1
    assert effects(sandbox) == ["order_refund"] * (verdict == "approve")
    assert transcript(sandbox) == ["Please", "Asking.", answer, "completed"]


@every_graph
def test_two_approvals_are_decided_one_by_one(host, job, sandbox, model):
    def script(chat):
        orders = "A-1001", "A-1002"
        calls = [chat.call("order_refund", order_id=id, amount=1) for id in orders]
        return Say(chat.states()) if chat.results else Say("", calls)

    model.script = script
    for waiting in 2, 1:
        interrupts = host(job).interrupts
        assert len(interrupts) == waiting
        sandbox.run("approve", interrupts[0].value["invocation_id"])
    assert host(job).text == "executed, executed"
    assert len(effects(sandbox)) == 2


@every_graph
def test_the_user_may_move_on_from_an_interrupt(host, job, sandbox, hub, model):
    (paused,) = host(job).interrupts
    model.script, job.turn = lambda chat: Say("Hello."), "2"
    assert host(job).text == "Hello."
    sandbox.run("approve", "--all")
    job.turn = "1"
    with pytest.raises(bailinghub.Conflict):
        host(job)
    assert hub.resume(paused.value["invocation_id"]).ok


def test_a_graphs_own_tool_and_interrupt_still_work(job, sandbox, model):
    from langchain_core.tools import tool
    from langgraph.types import interrupt

    @tool
    def ask_user() -> str:
        """Asks the user."""
        return interrupt("Which colour?")

    def script(chat):
        assert chat.system.startswith("Be brief.\n\n")
        return (
            Say(chat.results[0]["text"])
            if chat.results
            else Say("Well…", [chat.call("ask_user")])
        )

    model.script, agent = script, {"tools": [ask_user], "system_prompt": "Be brief."}
    assert hosts.langgraph_blocking(job, **agent).interrupts[0].value == "Which colour?"
    job.options = {"resume": "blue"}
    assert hosts.langgraph_blocking(job, **agent).text == "blue"
    assert transcript(sandbox) == ["Please", "Well…", "blue", "completed"]


def test_a_graph_without_a_checkpointer_is_refused(job, model):
    from bailinghub.langgraph import run

    graph = hosts.graph(job).copy({"checkpointer": None})
    with pytest.raises(ValueError, match="checkpointer"):
        job.blocking(run, graph)
    assert model.chats == []
