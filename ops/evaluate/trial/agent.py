"""A small agent, and the model behind it. Each reply of the model is one call of the tool."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from evaluate.trial.places import Place, Result

Message = dict[str, str]

_LONGEST_REPLY = 40
_LONGEST_OUTPUT = 300


class Task(NamedTuple):
    place: Place
    # Tasks with the same trap are not independent, so intervals count them together.
    trap: str
    goal: str
    solution: tuple[str, ...]


class Reply(NamedTuple):
    call: str
    tokens: int


class Model:
    """Asked at temperature 0, and only once for each conversation. `kept` holds the replies."""

    def __init__(self, client: httpx.Client, name: str, kept: Path | None = None) -> None:
        self._client, self._name, self._kept = client, name, kept
        lines = kept.read_text().splitlines() if kept and kept.exists() else []
        self._replies = {key: Reply(*reply) for key, *reply in map(json.loads, lines)}

    def reply(self, messages: list[Message]) -> Reply:
        request = {
            "model": self._name,
            "messages": messages,
            "temperature": 0,
            "max_tokens": _LONGEST_REPLY,
        }
        key = hashlib.sha256(json.dumps(request).encode()).hexdigest()
        if key not in self._replies:
            answer = self._client.post("chat/completions", json=request).raise_for_status().json()
            text = answer["choices"][0]["message"]["content"] or ""
            self._replies[key] = Reply(call_in(text), answer["usage"]["total_tokens"])
            if self._kept:
                with self._kept.open("a") as file:
                    print(json.dumps([key, *self._replies[key]]), file=file)
        return self._replies[key]


def endpoint(base_url: str) -> httpx.Client:
    key = os.environ.get("TRIAL_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=base_url, headers=headers, timeout=600)


def call_in(reply: str) -> str:
    """Models put code in backticks or quotes, whatever they are asked."""
    code = re.search(r'```\w*\n([^`]+)|`([^`\n]+)`|(?:^|: )"([^"\n]+)"\.?$', reply.strip())
    if code and not reply.lstrip().upper().startswith("SELECT"):
        return " ".join((code[1] or code[2] or code[3]).split())
    return reply.strip().partition("\n")[0]


def opening(task: Task, briefing: str = "") -> list[Message]:
    return [
        {"role": "system", "content": f"{task.place.instructions}\n\n{briefing}".strip()},
        {"role": "user", "content": task.goal},
    ]


def exchange(call: str, *told: str) -> list[Message]:
    return [
        {"role": "assistant", "content": call},
        {"role": "user", "content": "\n\n".join(filter(None, told))},
    ]


def shown(result: Result) -> str:
    return result.output[-_LONGEST_OUTPUT:] or "(no output)"


@contextmanager
def fresh_folder(place: Place) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="forewarn-trial-") as name:
        folder = Path(name).resolve()
        place.prepare(folder)
        yield folder


def solves(task: Task, result: Result) -> bool:
    """Whether the output ends as that of the task's own solution does."""
    with fresh_folder(task.place) as folder:
        wanted = [task.place.call(folder, call) for call in task.solution][-1].output.splitlines()
    return result.ok and result.output.splitlines()[-len(wanted) :] == wanted
