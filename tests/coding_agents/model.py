"""A scripted model on loopback, which speaks the API of each coding agent."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST_WORDS = "That is all."


class Model(ThreadingHTTPServer):
    """`scripts` maps a prompt to the calls, each `(tool, args)`, that it is answered with in turn.

    A sub-agent's prompt comes after its parent's. It is also the agents' proxy, and refuses all
    that they ask of it as such.
    """

    def __init__(self, scripts):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._left = {prompt: list(calls) for prompt, calls in scripts.items()}
        # The bodies of each conversation's requests, as JSON.
        self.requests = {prompt: [] for prompt in scripts}
        self.refused = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_call(self, body):
        """None when the script is over, and for side requests such as a title."""
        prompt = next((one for one in self._left if one in body), None)
        if prompt is None or not json.loads(body).get("tools"):
            return None
        self.requests[prompt].append(body)
        return self._left[prompt].pop(0) if self._left[prompt] else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path = self.path.partition("?")[0]
        speak = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if speak is None or not path.startswith("/"):
            return self.do_GET()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in speak(self.server.next_call(body), uuid.uuid4().hex[:16]):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def do_GET(self):
        if not self.path.startswith("/"):
            self.server.refused.append(self.path)
        self.send_error(404)

    do_CONNECT = do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _messages(call, name):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": "scripted"}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _responses(call, name):
    text = [{"type": "output_text", "text": LAST_WORDS}]
    item = {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": text}
    if call:
        item = {"call_id": f"call_{name}", "name": call[0].rpartition(".")[2]}
        if "." in call[0]:
            item["namespace"] = call[0].rpartition(".")[0]
        if isinstance(call[1], str):
            item |= {"type": "custom_tool_call", "input": call[1]}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call[1])}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}


def _generate_content(call, name):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": LAST_WORDS}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    yield {"responseId": name, "candidates": [candidate], "usageMetadata": usage}


def _chat_completions(call, name):
    delta = {"role": "assistant", "content": LAST_WORDS}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        made = {"index": 0, "id": f"call_{name}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [made]}
    end = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    yield {"id": name, "choices": [{"index": 0, "delta": delta}]}
    yield {"id": name, "choices": [end], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}


_APIS = {
    "/v1/messages": _messages,
    "/responses": _responses,
    ":streamGenerateContent": _generate_content,
    "/chat/completions": _chat_completions,
}
