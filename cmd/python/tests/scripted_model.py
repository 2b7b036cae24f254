"""A model on loopback that follows a script, in OpenAI's and Anthropic's protocols."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Chat:
    """A request, whatever its protocol."""

    system: str
    tools: dict
    # What came back since the user's last message.
    results: list
    body: dict

    def ref(self, workspace):
        entries = self.system.split('"authorization_ref"')
        entry = next(e for e in entries if f'"workspace":"{workspace}"' in e)
        return re.search(r"auth_\w+", entry)[0]

    def call(self, tool, workspace=None, **arguments):
        """Like a real model, it can only call what it was offered."""
        name = next(name for name in self.tools if name.endswith(tool))
        if "arguments" in self.tools[name].get("properties", {}):
            return name, {
                "authorization_ref": self.ref(workspace),
                "arguments": arguments,
            }
        return name, arguments

    def search(self, query, workspace):
        arguments = {"query": query, "authorization_ref": self.ref(workspace)}
        return "search_business_capabilities", arguments

    def states(self):
        return ", ".join(
            result["state"] for result in self.results if "state" in result
        )


@dataclass
class Say:
    text: str
    calls: list = field(default_factory=list)
    # The reply ran out of tokens, two characters before the end of its call.
    cut: bool = False
    call_id: str | None = None

    def each_call(self):
        for name, arguments in self.calls:
            id = f"call_{uuid.uuid4().hex}" if self.call_id is None else self.call_id
            yield id, name, json.dumps(arguments)[: -2 if self.cut else None]

    def pieces(self):
        return re.findall(r"\S+\s*", self.text)


def across_systems(chat):
    """Words its writes anew each time, so that the duplicate guard cannot help."""
    fresh = uuid.uuid4()
    match len(chat.results):
        case 0:
            return Say(
                "",
                [
                    chat.search("add a note to an order", "orders"),
                    chat.search("adjust stock", "stock"),
                ],
            )
        case 2:
            note = chat.call(
                "order_note_add", "orders", order_id="A-1001", note=fresh.hex
            )
            stock = chat.call(
                "stock_adjust", "stock", sku="MUG-1", delta=1 + fresh.int % 999
            )
            return Say("Writing both.", [note, stock])
    return Say(f"Done: {chat.states()}.")


def refund(chat):
    if chat.results:
        return Say(f"Refund: {chat.states()}.")
    return Say("Asking.", [chat.call("order_refund", order_id="A-1001", amount=12.5)])


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.chats = across_systems, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *cause):
        self.shutdown()
        self.server_close()

    def ask(self, body, system, tools, timeline):
        """timeline has ("user", _), ("call", id) and ("result", id, text)."""
        results, open_calls = [], []
        for kind, *rest in timeline:
            if kind == "call":
                open_calls.append(rest[0])
            elif kind == "result":
                open_calls.remove(rest[0])
                results.append(
                    json.loads(rest[1]) if rest[1][0] == "{" else {"text": rest[1]}
                )
            else:
                assert not open_calls, "a provider refuses a call with no result"
                results = []
        assert not open_calls, "a provider refuses a call with no result"
        self.chats.append(Chat(system, tools, results, body))
        return self.script(self.chats[-1])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = {
            "completions": completions,
            "responses": responses,
            "messages": messages,
        }[self.path.rsplit("/", 1)[1]]
        try:
            status, answer = 200, protocol(self.server, body)
        except (AssertionError, LookupError, StopIteration, ValueError) as problem:
            status, answer = 400, {"error": {"message": repr(problem)}}
        if isinstance(answer, dict):
            kind, text = "application/json", json.dumps(answer)
        else:
            kind, text = "text/event-stream", "".join(map(event, answer))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def completions(server, body):
    timeline = []
    for m in body["messages"][1:]:
        if m["role"] == "tool":
            timeline.append(("result", m["tool_call_id"], m["content"]))
        elif m["role"] == "user":
            timeline.append(("user",))
        for call in m.get("tool_calls", ()):
            assert set(call) == {"id", "type", "function"}, call
            timeline.append(("call", call["id"]))
    tools = {t["function"]["name"]: t["function"]["parameters"] for t in body["tools"]}
    say = server.ask(body, body["messages"][0]["content"], tools, timeline)
    calls = [
        {
            "id": id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        for id, name, arguments in say.each_call()
    ]
    head = {"id": uuid.uuid4().hex, "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    end = {
        "index": 0,
        "finish_reason": "length" if say.cut else "tool_calls" if calls else "stop",
    }
    if not body.get("stream"):
        message = {
            "role": "assistant",
            "content": say.text or None,
            "tool_calls": calls or None,
        }
        return {
            **head,
            "object": "chat.completion",
            "choices": [{**end, "message": message}],
            "usage": usage,
        }
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in say.pieces())]
    deltas += [{"tool_calls": [{"index": i, **call}]} for i, call in enumerate(calls)]
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [
        *chunks,
        {**head, "choices": [{**end, "delta": {}}]},
        {**head, "choices": [], "usage": usage},
    ]


def responses(server, body):
    timeline = []
    for item in body["input"]:
        if item.get("type") == "function_call":
            timeline.append(("call", item["call_id"]))
        elif item.get("type") == "function_call_output":
            timeline.append(("result", item["call_id"], item["output"]))
        elif item["role"] == "user":
            timeline.append(("user",))
    tools = {t["name"]: t["parameters"] for t in body["tools"]}
    say = server.ask(body, body.get("instructions", ""), tools, timeline)
    content = [{"type": "output_text", "text": say.text, "annotations": []}]
    message = {
        "type": "message",
        "id": f"msg_{uuid.uuid4().hex}",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    status = "incomplete" if say.cut else "completed"
    output = [message] * bool(say.text) + [
        {
            "type": "function_call",
            "id": f"fc_{uuid.uuid4().hex}",
            "call_id": id,
            "name": name,
            "arguments": arguments,
            "status": status,
        }
        for id, name, arguments in say.each_call()
    ]
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    response = {
        "id": uuid.uuid4().hex,
        "object": "response",
        "model": body["model"],
        "output": output,
        "usage": usage,
    }
    if not body.get("stream"):
        return response
    deltas = [
        {"type": "response.output_text.delta", "delta": piece} for piece in say.pieces()
    ]
    return [*deltas, {"type": "response.completed", "response": response}]


def messages(server, body):
    timeline = []
    for m in body["messages"]:
        if isinstance(m["content"], str):
            timeline.append((m["role"],))
            continue
        for block in m["content"]:
            if block["type"] == "tool_use":
                timeline.append(("call", block["id"]))
            elif block["type"] == "tool_result":
                timeline.append(("result", block["tool_use_id"], block["content"]))
            else:
                assert set(block) == {"type", "text"}, block
    say = server.ask(
        body,
        body["system"],
        {t["name"]: t["input_schema"] for t in body["tools"]},
        timeline,
    )
    blocks = [
        (
            {"type": "text", "text": ""},
            [{"type": "text_delta", "text": piece} for piece in say.pieces()],
        )
    ] * bool(say.text)
    blocks += [
        (
            {"type": "tool_use", "id": id, "name": name, "input": {}},
            [{"type": "input_json_delta", "partial_json": arguments}],
        )
        for id, name, arguments in say.each_call()
    ]
    head = {
        "id": uuid.uuid4().hex,
        "type": "message",
        "role": "assistant",
        "model": body["model"],
    }
    events = [
        {
            "type": "message_start",
            "message": {
                **head,
                "content": [],
                "usage": {"input_tokens": 100, "output_tokens": 1},
            },
        }
    ]
    for i, (block, deltas) in enumerate(blocks):
        events.append(
            {"type": "content_block_start", "index": i, "content_block": block}
        )
        events += [
            {"type": "content_block_delta", "index": i, "delta": delta}
            for delta in deltas
        ]
        events.append({"type": "content_block_stop", "index": i})
    reason = "max_tokens" if say.cut else "tool_use" if say.calls else "end_turn"
    end = {
        "type": "message_delta",
        "delta": {"stop_reason": reason},
        "usage": {"output_tokens": 10},
    }
    return [*events, end, {"type": "message_stop"}]
