"""Puts a recorded home back on disk."""

import gzip
import json
import re
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

HERE = Path(__file__).parent
SPANS = HERE / "spans"
AGENTS = ("claude-code", "codex", "gemini-cli", "opencode")
_ISO = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_MILLISECONDS = re.compile(r"(?<=[:,])1\d{12}(?=[,}])")
_ID = re.compile(r"\b[0-9a-f]{8}(?=-[0-9a-f]{4}-)|(?:toolu|call|ses|msg|prt)_\w{8}|_\d{13}_")


def unpack(agent, root, *, age=3600, copy=""):
    """Into `root`/home, as if it had begun `age` seconds ago in `root`/shop. Gives the files.

    A `copy` with another name is another conversation.
    """
    text = gzip.decompress((HERE / "homes" / f"{agent}.json.gz").read_bytes()).decode()
    times = [_seconds(one) for one in _ISO.findall(text) or _MILLISECONDS.findall(text)]
    shift = time.time() - age - min(times)

    def moved(found):
        moment = datetime.fromtimestamp(_seconds(found[0]) + shift, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    text = _ISO.sub(moved, text).replace("/scratch", str(root))
    text = _MILLISECONDS.sub(lambda found: str(int(int(found[0]) + shift * 1000)), text)
    text = _ID.sub(lambda found: found[0] + copy, text)
    paths = []
    for name, content in json.loads(text).items():
        path = root / "home" / name.replace("session-", f"session-{copy}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                database.executescript(
                    content.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS")
                )
        else:
            path.write_text(content)
        paths += [path] if path.suffix in (".db", ".jsonl") else []
    return sorted(paths, key=lambda path: (len(path.parts), path))


def _seconds(text):
    return int(text) / 1000 if text.isdigit() else datetime.fromisoformat(text).timestamp()
