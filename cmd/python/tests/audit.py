"""Reads what the sandbox Hub really received."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]


def effects(sandbox):
    return [effect["tool"] for effect in sandbox.state()["effects"]]


def transcript(sandbox, archive=-1):
    """The archive's text, and how each turn ended."""
    events = sandbox.state()["archives"][archive]["events"]
    kinds = "user_message", "assistant_message", "turn_end"
    return [e.get("content") or e["status"] for e in events if e["kind"] in kinds]
