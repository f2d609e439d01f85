"""Records what real instrumentations export for one scripted run, into spans/.

In an environment of its own, with requirements.txt installed, and with package.json installed
in the current folder:

    python record_spans.py [NAME...]

The run has a call that works, one that raises, one that returns an error, and one that waits for
a person. Each library runs in a fresh process, and exports to a loopback port.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

HERE = Path(__file__).parent
GOAL = "Send parcel P7"
CALLS = [
    ("weigh", {"parcel": "P7"}),
    ("label", {"printer": "hall"}),
    ("route", {"depot": "north"}),
    ("ship", {"parcel": "P7"}),
]


def weigh(parcel: str) -> str:
    """Weighs."""
    return "2 kg"


def label(printer: str) -> str:
    """Prints."""
    raise OSError(f"printer {printer} is out of paper")


def route(depot: str) -> str:
    """Routes."""
    return f"Error: no depot named {depot}"


def provider(*processors):
    made = TracerProvider()
    for processor in *processors, BatchSpanProcessor(OTLPSpanExporter()):
        made.add_span_processor(processor)
    trace.set_tracer_provider(made)
    return made


def run_langgraph(callbacks=()):
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import interrupt

    def ship(parcel: str) -> str:
        """Ships."""
        return interrupt(f"Ship {parcel}?")

    asked = [{"id": f"call_{n}", "name": one, "args": args} for n, (one, args) in enumerate(CALLS)]
    model = GenericFakeChatModel(messages=(AIMessage("", tool_calls=[one]) for one in asked))
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([weigh, label, route, ship], handle_tool_errors=(OSError,)))
    graph.set_entry_point("model").add_edge("model", "tools").add_edge("tools", "model")
    config = {"configurable": {"thread_id": "1"}, "callbacks": list(callbacks)}
    graph.compile(InMemorySaver()).invoke({"messages": [("user", GOAL)]}, config)


def openllmetry():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument(tracer_provider=provider())
    run_langgraph()


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=provider())
    run_langgraph()


def _langfuse():
    from langfuse import Langfuse

    return Langfuse(public_key="pk", secret_key="sk", base_url=os.environ["RECEIVER"])


def langfuse_langchain():
    from langfuse.langchain import CallbackHandler

    client = _langfuse()
    run_langgraph([CallbackHandler()])
    client.shutdown()


def langfuse_observe():
    from contextlib import suppress

    from langfuse import observe

    client = _langfuse()

    @observe(as_type="agent")
    def courier(goal):
        for name, args in CALLS[:3]:
            with suppress(OSError):
                observe(as_type="tool")(globals()[name])(**args)

    courier(GOAL)
    client.shutdown()


def pydantic_ai(*processors):
    from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, ModelRetry, Tool
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def ship(parcel: str) -> str:
        raise ApprovalRequired

    def retried(printer: str) -> str:
        raise ModelRetry(f"printer {printer} is out of paper")

    provider(*processors)
    Agent.instrument_all()
    calls = iter(CALLS)
    model = FunctionModel(lambda *_: ModelResponse([ToolCallPart(*next(calls))]))
    tools = [weigh, Tool(retried, name="label"), route, ship]
    Agent(model, tools=tools, output_type=[str, DeferredToolRequests]).run_sync(GOAL)


def openinference_pydantic_ai():
    from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor

    pydantic_ai(OpenInferenceSpanProcessor())


def vercel():
    script = json.dumps({"goal": GOAL, "calls": CALLS})
    program = (HERE / "vercel.mjs").read_bytes()
    # From standard input, so that its imports are looked for in the current folder.
    command = ["node", "--input-type=module"]
    subprocess.run(command, input=program, env={**os.environ, "SCRIPT": script}, check=True)


def _scrubbed(value):
    """Without the attributes that describe the recording machine."""
    if isinstance(value, dict):
        return {key: _scrubbed(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    local = ("exception.stacktrace", "code.", "process.", "host.", "os.", "user.")
    return [_scrubbed(one) for one in value if not one.get("key", "").startswith(local)]


@contextmanager
def receiver(name, scratch="/scratch"):
    """Gives an address, and saves what is exported to it, one export to a line."""
    exports = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if "Content-Length" in self.headers:
                body = self.rfile.read(int(self.headers["Content-Length"]))
            else:
                body = b""
                while size := int(self.rfile.readline(), 16):
                    body += self.rfile.read(size + 2)[:-2]
            body = gzip.decompress(body) if self.headers["Content-Encoding"] else body
            if "json" in self.headers["Content-Type"]:
                exports.append(json.loads(body))
            else:
                exports.append(MessageToDict(ExportTraceServiceRequest.FromString(body)))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
    lines = "".join(json.dumps(_scrubbed(one)) + "\n" for one in exports)
    lines = re.sub(r'(?<=File \\")[^"]*/', "", lines)  # The folders in a traceback.
    lines = lines.replace(scratch, "/scratch")
    (HERE / "spans" / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))


LIBRARIES = (openllmetry, openinference, langfuse_langchain, langfuse_observe, pydantic_ai, vercel)
LIBRARIES += (openinference_pydantic_ai,)

if __name__ == "__main__":
    by_name = {one.__name__: one for one in LIBRARIES}
    if "RECEIVER" in os.environ:
        by_name[sys.argv[1]]()
    else:
        for name in sys.argv[1:] or by_name:
            with receiver(name) as address:
                env = {"RECEIVER": address, "OTEL_EXPORTER_OTLP_ENDPOINT": address}
                env["PATH"] = os.environ["PATH"]
                subprocess.run([sys.executable, __file__, name], env=env, check=False)
