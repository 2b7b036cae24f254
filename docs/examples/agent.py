"""Streams the answer to one message with the OpenAI SDK. After a crash, run it again.

usage: agent.py CONNECTION CONVERSATION TURN MESSAGE
"""

import sys

from bailinghub import Client
from bailinghub.openai import run
from openai import OpenAI

connection, conversation, id, text = sys.argv[1:]
show = sys.stdout.write
with (
    Client() as hub,
    hub.turn(conversation, id, text, scope=hub.key(connection)) as turn,
):
    run(turn, OpenAI(), model="gpt-4.1", checkpoints="checkpoints", on_text=show)
