"""What the hook keeps on this machine between calls: controls, a key, notes and a spool."""

import contextlib
import json
import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from forewarn.integrations.hook._options import Options
from forewarn_shared import addresses
from forewarn_shared.coding_agents import heard_file
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.run.log import MARK_KEY

if TYPE_CHECKING:
    from forewarn_shared.controls.document import Controls

_SPOOL_VERSION = 1
_MOST_UNSENT = 2000
# Seconds. They outlast a holiday weekend, but no erasure can reach them here.
_LIFE = 7 * 86_400


class Entry(NamedTuple):
    """Events that are redacted and ready to be sent."""

    # The run's start, which goes first if the run has had none.
    opening: dict[str, Any]
    event: dict[str, Any] | None = None
    mark: int = 0


class Known:
    """Where nothing can be written, the controls are fetched again for each call."""

    def __init__(self, options: Options) -> None:
        self._folder = options.folder
        where = options.url or os.fspath(addresses.data_dir(options.data_dir))
        # Not named for the address alone, which may hold a password.
        server = f"{options.namespace}-{to_hex(digest(where.rpartition('@')[2]))}"
        self._controls = self._folder / f"{server}.json"
        self._spool = self._folder / f"{server}.spool"
        self._notes = self._folder / f"{server}.notes"
        self._text = _read(self._controls).decode("utf-8", "replace")

    def heard(self, agent: str) -> None:
        _write(heard_file(self._folder, agent), b"")

    @property
    def tag(self) -> int:
        return digest(self._text)

    @property
    def controls(self) -> "Controls | None":
        """None if they hold no rule, which spares a call the import of what judges rules."""
        with contextlib.suppress(ValueError, LookupError, TypeError):
            if json.loads(self._text)["rules"]:
                from forewarn_shared.controls.document import decode_controls

                return decode_controls(self._text)
        return None

    def take(self, encoded: str | None) -> None:
        if encoded is not None:
            self._text = encoded
            _write(self._controls, encoded.encode())

    @cached_property
    def key(self) -> bytes:
        """For the marks of calls that hold a secret. It never leaves this machine."""
        if not (key := _read(self._folder / "key")):
            _write(self._folder / "key", key := MARK_KEY)
        return key

    # A note is for a later call of the hook in the same run. Its name's first word is its kind.

    def leave_note(self, run: str, name: str, text: str = "yes") -> bool:
        return _write(self._note(run, name), json.dumps(text).encode())

    def has_note(self, run: str, name: str) -> bool:
        return self._note(run, name).exists()

    def take_note(self, run: str, name: str) -> str | None:
        """Of hooks that run side by side, one gets it."""
        with contextlib.suppress(OSError, ValueError):
            text = (path := self._note(run, name)).read_bytes()
            path.unlink()
            return str(json.loads(text))
        return None

    def notes(self, run: str, kind: str) -> dict[Path, str]:
        found = {}
        for path in self._notes.glob(f"{self._note(run, kind).stem}.*"):
            with contextlib.suppress(ValueError):
                found[path] = str(json.loads(_read(path)))
        return found

    def _note(self, run: str, name: str) -> Path:
        kind = name.partition(" ")[0]
        return self._notes / f"{to_hex(digest(run))}-{kind}.{to_hex(digest(name))}"

    def keep(self, entry: Entry) -> bool:
        """What Redis did not take. False if there is no room for it."""
        path = self._spool / f"{time.time_ns():020}-{os.urandom(4).hex()}.v{_SPOOL_VERSION}"
        return len(self._spooled()) < _MOST_UNSENT and _write(path, json.dumps(entry).encode())

    def unsent(self, most: int) -> dict[Path, Entry]:
        """The oldest first."""
        found = {}
        for path in self._spooled()[:most]:
            try:
                entry = Entry(*json.loads(_read(path)))
                if entry.opening["run"] and entry.opening["at"] > time.time() - _LIFE:
                    found[path] = entry
                    continue
            except (ValueError, TypeError, LookupError):
                pass  # Another hook has just sent it, or a crash left half of it.
            path.unlink(missing_ok=True)
        return found

    def _spooled(self) -> list[Path]:
        return sorted(self._spool.glob(f"*.v{_SPOOL_VERSION}"))

    def sweep(self) -> None:
        for path in [*self._folder.glob("*.spool/*"), *self._folder.glob("*.notes/*")]:
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < time.time() - _LIFE:
                    path.unlink()


def _read(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def _write(path: Path, data: bytes) -> bool:
    # Hooks run side by side, and must never read half a file.
    draft = path.with_name(f"draft-{os.urandom(8).hex()}")
    try:
        path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(0o700, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError:
        return False
    return True
