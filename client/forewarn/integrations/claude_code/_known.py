"""What the hook keeps on this machine between calls: controls, a key and unsent results."""

import contextlib
import json
import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from forewarn.integrations.claude_code._options import Options
from forewarn_shared import addresses
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.run.log import LOG_LIFE, MARK_KEY

if TYPE_CHECKING:
    from forewarn_shared.controls.document import Controls

_MOST_UNSENT = 500


class Known:
    """Where nothing can be written, the controls are fetched again for each call."""

    def __init__(self, options: Options) -> None:
        self._folder = addresses.data_dir(None).with_name("forewarn-hook")
        where = options.url or os.fspath(addresses.data_dir(options.data_dir))
        # Not named for the address alone, which may hold a password.
        self._server = f"{options.namespace}-{to_hex(digest(where.rpartition('@')[2]))}"
        self._name = f"{self._server}.json"
        self._text = self._read(self._name).decode("utf-8", "replace")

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
            self._write(self._name, encoded.encode())

    @cached_property
    def key(self) -> bytes:
        """For the marks of calls that hold a secret. It never leaves this machine."""
        if not (key := self._read("key")):
            self._write("key", key := MARK_KEY)
        return key

    def keep(self, event: bytes) -> None:
        """A result that Redis did not take."""
        if len(self.unsent()) < _MOST_UNSENT:
            self._write(f"{self._server}.{os.urandom(8).hex()}.event", event)

    def unsent(self) -> dict[Path, bytes]:
        """Those of the last hour. Older ones are deleted, as no erasure can reach them here."""
        found = {}
        for path in self._folder.glob(f"{self._server}.*.event"):
            with contextlib.suppress(OSError):  # Another hook has just sent it.
                if path.stat().st_mtime < time.time() - LOG_LIFE:
                    path.unlink()
                else:
                    found[path] = path.read_bytes()
        return found

    def _read(self, name: str) -> bytes:
        with contextlib.suppress(OSError):
            return (self._folder / name).read_bytes()
        return b""

    def _write(self, name: str, data: bytes) -> None:
        # Hooks run side by side, and must never read half a file.
        draft = self._folder / f"{name}.{os.urandom(4).hex()}"
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            draft.write_bytes(data)
            draft.replace(self._folder / name)
