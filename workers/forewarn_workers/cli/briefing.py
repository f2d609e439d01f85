"""`forewarn brief`: prints a briefing, or keeps it in a file that agents read."""

import argparse
import codecs
import os
import re
import shutil
from pathlib import Path

from forewarn_shared.causes import briefing_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.outgoing import Outgoing
from forewarn_shared.prompt import USUAL_BUDGET, printable
from forewarn_shared.repository import repository_of
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    CLIENT,
    Commands,
    add_command,
    counted,
    positive,
    print_json,
    print_note,
)

_BEGIN = "<!-- forewarn:begin (kept by `forewarn brief --write`; edits here are lost) -->"
_END = "<!-- forewarn:end -->"
_MARKER = re.compile(
    r"(?<![^\r\n\ufeff])[ \t]*<!-- *forewarn:(begin|end)\b[^\r\n>]*>", re.IGNORECASE
)
_LINE_END = re.compile(r"\r\n|\r|\n")
_LARGEST = 10_000_000
# Each leaves the byte order mark in the text, and so writes it back.
_MARKED = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def register(commands: Commands) -> None:
    parser = add_command(commands, "brief", brief, CLIENT)
    add_context(parser)
    parser.add_argument("--goal", default="", metavar="TEXT", help="prefer what bears on this")
    parser.add_argument(
        "--max-chars", type=positive, default=USUAL_BUDGET, metavar="N", help="default: 1200"
    )
    parser.add_argument(
        "--write", type=Path, metavar="FILE", help="keep it in a marked block, as of AGENTS.md"
    )


def add_context(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--context",
        action="append",
        default=[],
        metavar="LABEL=VALUE",
        help="a label of the run (default: repo, the current repository)",
    )


def context_in(options: argparse.Namespace) -> dict[str, str]:
    """As a client would send it."""
    pairs = [label.partition("=") for label in options.context]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise InvalidInput("--context takes LABEL=VALUE")
    labels = {name.strip(): value.strip() for name, _, value in pairs}
    labels = labels or {"repo": repository_of(os.curdir) or ""}
    return {name: Outgoing(None, {}).label(value) for name, value in labels.items() if value}


def brief(options: argparse.Namespace, settings: Settings) -> None:
    """Show what a new run would be told before it starts."""
    from forewarn_shared.run.advice import BriefingReply, within
    from forewarn_workers.runtime.requests import ask_and_wait

    context = context_in(options)
    asked = {"context": context, "max_chars": options.max_chars}
    asked["goal"] = Outgoing(None, {}).text(options.goal)
    found = BriefingReply(**ask_and_wait(settings, "briefing", asked)).items
    items = within(found, options.max_chars)
    text = briefing_text(items)
    changed = options.write is not None and keep_block(options.write, text)
    if options.json:
        print_json({"context": context, "prompt": text, "items": [one._asdict() for one in items]})
    elif options.write is not None:
        state = "now holds" if changed else "already holds"
        held = f"a briefing of {counted(len(items), 'line')}" if items else "no briefing"
        print(f"{printable(str(options.write))} {state if items else 'holds'} {held}.")
    elif text:
        print(text)
    else:
        where = ", ".join(f"{name}={value}" for name, value in context.items())
        print_note(f"there is nothing worth saying yet{f' for {where}' if where else ''}")


def keep_block(path: Path, briefing: str) -> bool:
    """Leaves every byte outside the block as it was. False if there was nothing to change."""
    try:
        # A link such as CLAUDE.md to AGENTS.md stays a link.
        target = Path(os.path.realpath(path))
        if target.exists() and (not target.is_file() or target.stat().st_size > _LARGEST):
            raise InvalidInput(f"{path} is not a text file of up to {_LARGEST:,} bytes")
        old = target.read_bytes() if target.exists() else b""
        if (new := _with_block(old, briefing, path)) == old:
            return False
        # An agent may be reading it, and a full disk must not cost the rest of the file.
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            draft.write_bytes(new)
            if target.exists():
                target.open("ab").close()
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    return True


def _with_block(old: bytes, briefing: str, path: Path) -> bytes:
    encoding = next((name for mark, name in _MARKED.items() if old.startswith(mark)), "utf-8")
    try:
        text = old.decode(encoding)
    except UnicodeDecodeError:
        # Some older encoding. They all agree on ASCII, and Latin-1 gives back any byte.
        encoding, text = "latin-1", old.decode("latin-1")
        briefing = briefing.replace("…", "...").encode("ascii", "backslashreplace").decode()
    if "\0" in text:
        raise InvalidInput(f"{path} is not text, or is UTF-16 with no byte order mark")
    markers = list(_MARKER.finditer(text))
    if [one[1].lower() for one in markers] not in ([], ["begin", "end"]):
        raise InvalidInput(f"{path} must have one forewarn:begin line and then one forewarn:end")
    end = found[0] if (found := _LINE_END.search(text)) else "\n"
    # Fenced, as agents take `@path` outside a code block for a file to load.
    fenced = ["```text", *briefing.split("\n"), "```"] if briefing else []
    block = end.join([_BEGIN, *fenced, _END])
    if markers:
        text = text[: markers[0].start()] + block + text[markers[1].end() :]
    elif briefing:
        gap = "" if not text.strip("\ufeff") else end if text.endswith(end) else end * 2
        text += gap + block + end
    return text.encode(encoding)
