"""Kills each adapter's host at every step, and restarts it."""

import itertools
import multiprocessing
import os
import signal

import hosts
import pytest
from audit import effects, transcript

from bailinghub._checkpoints import Folder
from bailinghub._server import Server

WHOLE = ["Please", "Writing both.", "Done: executed, executed.", "completed"]

each_adapter = pytest.mark.parametrize(
    "host",
    [
        hosts.openai_blocking,
        hosts.anthropic_async,
        hosts.agents_sdk,
        hosts.langgraph_blocking,
    ],
)

# A host forks from a process that has loaded the libraries, which takes seconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "test_killed",
        "file_saver",
        "langchain_openai",
        "openai.resources",
        "anthropic.resources",
    ]
    + [f"bailinghub.{name}" for name in ("openai", "anthropic", "agents", "langgraph")]
)


def live(host, job, env, last_step):
    """A step is a command or a checkpoint. Each model request lies between two."""
    os.environ.clear()
    os.environ.update(env)
    steps = itertools.count(1)

    def count(owner, name):
        original = getattr(owner, name)

        def step(*args):
            if next(steps) == last_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*args)

        setattr(owner, name, step)

    count(Server, "send")
    count(Folder, "setdefault")
    if host in hosts.GRAPHS:
        from file_saver import FileSaver

        count(FileSaver, "save")
    host(job)


def start(host, job, last_step=None):
    process = processes.Process(
        target=live, args=(host, job, dict(os.environ), last_step)
    )
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


@each_adapter
def test_killed_before_every_step(host, sandbox, model, two_systems, tmp_path):
    for step in itertools.count(1):
        job = hosts.Job(two_systems, tmp_path, conversation=f"killed-at-{step}")
        first = exit_code(start(host, job, step))
        assert first in (0, -signal.SIGKILL)
        assert exit_code(start(host, job)) == 0, step
        assert sorted(effects(sandbox)[2 * step - 2 :]) == [
            "order_note_add",
            "stock_adjust",
        ], step
        assert transcript(sandbox, step - 1) == WHOLE, step
        if first == 0:
            break
    assert step > 12


@each_adapter
def test_killed_with_both_writes_unanswered(
    host, sandbox, model, two_systems, tmp_path
):
    job = hosts.Job(two_systems, tmp_path)
    sandbox.run("fault", "hold-response", "--times=2")
    first = start(host, job)
    sandbox.run("await", "--held=2", "--timeout=2m")
    first.kill()
    first.join()
    sandbox.run("release")
    assert exit_code(start(host, job)) == 0
    assert sorted(effects(sandbox)) == ["order_note_add", "stock_adjust"]
    assert transcript(sandbox) == WHOLE
