"""What every adapter promises."""

import threading
from concurrent.futures import ThreadPoolExecutor

import hosts
import pytest
from audit import effects, transcript
from hosts import Job
from scripted_model import Say, across_systems, refund

import bailinghub

every_host = pytest.mark.parametrize("host", hosts.ALL)
every_sdk = pytest.mark.parametrize("host", hosts.SDKS)

WHOLE = ["Please", "Writing both.", "Done: executed, executed.", "completed"]


@pytest.fixture
def job(sandbox, model, tmp_path):
    return Job([sandbox.key], tmp_path)


def note(chat, text="Fragile"):
    return chat.call("order_note_add", order_id="A-1001", note=text)


@every_host
def test_tools_found_in_mid_turn_are_called(host, job, sandbox, model, two_systems):
    job.keys = two_systems
    for _ in range(2):
        assert host(job).text == "Done: executed, executed."
    assert len(model.chats) == 3
    assert not any("order_note_add" in name for name in model.chats[0].tools)
    assert sorted(effects(sandbox)) == ["order_note_add", "stock_adjust"]
    assert transcript(sandbox) == WHOLE


@every_host
def test_turns_follow_each_other_and_an_old_one_replays(host, job, sandbox, model):
    model.script = lambda chat: (
        Say(chat.states()) if chat.results else Say("", [note(chat, job.turn)])
    )
    first = host(job)
    job.turn, job.message = "2", "Again"
    if host in hosts.SDKS:
        job.options = {"history": first.messages}
    assert len(host(job).messages) == 2 * len(first.messages)
    job.turn, job.message, job.options = "1", "Please", {}
    assert host(job).text == "executed"
    assert len(model.chats) == 4
    assert transcript(sandbox) == [
        "Please",
        "executed",
        "completed",
        "Again",
        "executed",
        "completed",
    ]
    assert [run["usage"]["input_tokens"] for run in sandbox.state()["runs"]] == [
        200,
        200,
    ]


@every_host
def test_a_refusal_and_a_wrong_name_go_to_the_model(host, job, model):
    def script(chat):
        if chat.results:
            return Say(" ".join(sorted(each["error"]["code"] for each in chat.results)))
        return Say("", [chat.call("order_get", order_id="?"), ("order_invent", {})])

    model.script = script
    assert host(job).text == "business_rejected tool_not_found"


@every_host
def test_an_unknown_outcome_stops_the_host_before_the_model_hears(
    host, job, sandbox, model
):
    model.script = lambda chat: Say("Noting.", [note(chat)])
    sandbox.run("fault", "reconcile")
    with pytest.raises(bailinghub.OutcomeUnknown) as raised:
        host(job)
    assert raised.value.code == "reconciliation_required"
    with pytest.raises(bailinghub.Conflict):
        host(job)
    assert len(model.chats) == 1
    assert transcript(sandbox) == ["Please", "Noting.", "failed"]


@every_host
def test_a_call_that_was_cut_off_never_runs(host, job, sandbox, model):
    def script(chat):
        if chat.results:
            return Say("It did not run.")
        return Say("", [chat.call("stock_adjust", sku="MUG-1", delta=125)], cut=True)

    model.script = script
    job.keys = [sandbox.login("warehouse", app="warehouse", workspace="stock")]
    try:
        host(job)
    except bailinghub.ModelStopped:
        assert transcript(sandbox) == ["Please", "failed"]
    assert effects(sandbox) == []


@every_host
def test_a_provider_may_reuse_its_call_ids(host, job, sandbox, model):
    def script(chat):
        if len(chat.results) == 2:
            return Say(chat.states())
        return Say("", [note(chat, f"note {len(chat.results)}")], call_id="call_0")

    model.script = script
    assert host(job).text == "executed, executed"
    assert len(effects(sandbox)) == 2


@every_sdk
def test_text_is_streamed(host, job, sandbox, two_systems):
    pieces = []

    async def later(text):
        pieces.append(text)

    job.keys = two_systems
    job.options = {"on_text": pieces.append if "blocking" in host.__name__ else later}
    host(job)
    assert pieces == ["Writing ", "both.", "Done: ", "executed, ", "executed."]
    assert transcript(sandbox) == WHOLE


@every_sdk
def test_streamed_text_is_archived_when_the_user_hangs_up(host, job, sandbox, model):
    def hang_up(text):
        raise ConnectionError

    model.script, job.options = lambda chat: Say("One two"), {"on_text": hang_up}
    with pytest.raises(ConnectionError):
        host(job)
    assert transcript(sandbox) == ["Please", "One ", "failed"]


@every_sdk
def test_the_model_hears_of_an_approval(host, job, sandbox, model):
    model.script = refund
    assert host(job).text == "Refund: awaiting_approval."
    assert effects(sandbox) == []


@every_sdk
def test_a_model_that_never_finishes_is_stopped(host, job, sandbox, model):
    model.script = lambda chat: Say("", [chat.call("order_get", order_id="A-1001")])
    job.options = {"max_requests": 2}
    with pytest.raises(bailinghub.ModelStopped):
        host(job)
    assert len(model.chats) == 2
    assert transcript(sandbox) == ["Please", "failed"]


@every_sdk
def test_two_runs_of_one_turn_follow_one_reply(host, job, sandbox, model, two_systems):
    both = threading.Barrier(2, timeout=60)

    def script(chat):
        # Each run gets writes of its own, and neither ends the turn under the other.
        if chat.results:
            both.wait()
        return across_systems(chat)

    model.script, job.keys = script, two_systems
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(host, job) for _ in range(2)]
    assert runs[0].result().text == runs[1].result().text
    assert sorted(effects(sandbox)) == ["order_note_add", "stock_adjust"]
    assert transcript(sandbox) == WHOLE


def test_calls_without_ids_and_content_in_parts(job, sandbox, model):
    def script(chat):
        if chat.results:
            return Say(
                [
                    {"type": "thinking", "thinking": "Hm."},
                    {"type": "text", "text": chat.states()},
                ]
            )
        return Say("", [note(chat, "a"), note(chat, "b")], call_id="")

    model.script = script
    assert hosts.openai_blocking(job).text == "executed, executed"
    assert transcript(sandbox) == ["Please", "executed, executed", "completed"]


def test_checkpoints_are_private(job, model):
    model.script, job.folder = refund, job.folder / "new"
    hosts.openai_blocking(job)
    modes = [
        path.stat().st_mode & 0o777 for path in [job.folder, *job.folder.iterdir()]
    ]
    assert modes == [0o700, 0o600, 0o600, 0o600]


def test_an_agents_own_tools_and_handoffs_still_work(job, sandbox, model):
    from agents import OpenAIResponsesModel, function_tool
    from openai import AsyncOpenAI

    from bailinghub.agents import BusinessAgent

    @function_tool
    def weather() -> str:
        return "rain"

    def script(chat):
        match len(chat.results):
            case 0:
                return Say("", [chat.call("weather")])
            case 1:
                return Say("", [chat.call("transfer_to_clerk")])
            case 2:
                assert chat.system.startswith("Take notes.\n\n")
                return Say("", [note(chat, chat.results[0]["text"])])
        return Say(chat.states())

    model.script = script
    clerk = BusinessAgent(
        "clerk",
        instructions="Take notes.",
        model=OpenAIResponsesModel("m", AsyncOpenAI()),
    )
    assert hosts.agents_sdk(job, tools=[weather], handoffs=[clerk]).text == "executed"
    assert sandbox.state()["effects"][0]["arguments"]["note"] == "rain"
