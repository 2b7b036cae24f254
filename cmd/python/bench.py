"""Times the package for `go run ./testscripts/bench`, and prints seconds as JSON.

usage: bench.py BINARY CONNECTION_KEY SAMPLES TURNS
"""

from __future__ import annotations

import asyncio
import json
import random
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from statistics import median

from bailinghub import AsyncClient, Client


def new_note() -> dict[str, str]:
    return {"order_id": "A-1001", "note": uuid.uuid4().hex}


async def time_steps(binary: str, key: str, samples: int) -> dict[str, float]:
    """Takes the three ways in shuffled order, each with a process of its own."""
    times: dict[str, list[float]] = defaultdict(list)
    pipe = subprocess.PIPE
    # In a session of its own like the package's, since Linux shares the CPU by session.
    serve = subprocess.Popen(  # noqa: ASYNC220
        [binary, "serve"], stdin=pipe, stdout=pipe, start_new_session=True
    )
    assert serve.stdin and serve.stdout
    blocking, awaiting = Client(binary=binary), AsyncClient(binary=binary)
    for round in range(samples // 10 + 1):
        with (
            blocking.turn("blocking", str(round), "Notes", scope=key) as turn,
            blocking.turn("raw", str(round), "Notes", scope=key),
        ):
            async with awaiting.turn(
                "async", str(round), "Notes", scope=key
            ) as async_turn:
                for way in random.sample(["raw", "blocking", "async"] * 10, 30):
                    note = new_note()
                    args = [
                        "invoke",
                        "order_note_add",
                        "--args-file=-",
                        f"--call-id={note['note']}",
                    ]
                    params = {
                        "args": [*args, "--conversation=raw", f"--turn={round}"],
                        "stdin": json.dumps(note),
                    }
                    request = {
                        "jsonrpc": "2.0",
                        "id": 1,
                        "method": "run",
                        "params": params,
                    }
                    line = json.dumps(request).encode() + b"\n"
                    started = time.perf_counter()
                    if way == "raw":
                        serve.stdin.write(line)
                        serve.stdin.flush()
                        ok = b'"exit":0' in serve.stdout.readline()
                    elif way == "blocking":
                        ok = turn.invoke("order_note_add", note, id=note["note"]).ok
                    else:
                        ok = (
                            await async_turn.invoke(
                                "order_note_add", note, id=note["note"]
                            )
                        ).ok
                    # The first round warms up.
                    times[way] += [time.perf_counter() - started] if round else []
                    assert ok
    serve.communicate()
    blocking.close()
    await awaiting.close()
    return {way: median(taken) for way, taken in times.items()}


async def time_stalls(binary: str, key: str, turns: int) -> dict[str, float]:
    """Finds the longest that a 1 ms timer is late, from before the process starts."""

    async def converse(client: AsyncClient) -> None:
        async with client.turn(uuid.uuid4().hex, "1", "Note", scope=key) as turn:
            await turn.tools("openai")
            assert (await turn.invoke("order_note_add", new_note(), id="note")).ok
            await turn.complete("Noted")

    async with AsyncClient(binary=binary) as client:
        started, longest = time.perf_counter(), 0.0
        work = asyncio.gather(*(converse(client) for _ in range(turns)))
        while not work.done():
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before - 0.001)
        await work
        return {"stall": longest, "turns": time.perf_counter() - started}


if __name__ == "__main__":
    binary, key, samples, turns = sys.argv[1:]
    steps = asyncio.run(time_steps(binary, key, int(samples)))
    print(json.dumps(steps | asyncio.run(time_stalls(binary, key, int(turns)))))
