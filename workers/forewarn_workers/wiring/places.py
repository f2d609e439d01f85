"""Finds, reads and writes the agents' files, and the record of what was installed."""

import os
import shutil
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from forewarn_shared.coding_agents import AGENTS, MODULE, heard_file, hook_folder
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_workers.wiring import changes

_LARGEST = 4 << 20
_BOM = "\ufeff"


class Wired(BaseModel):
    agent: str
    # The file was not there before.
    created: bool


class Installed(BaseModel):
    """The hook reads `settings` from here, so that no password stands in an agent's files."""

    v: Literal[1] = 1
    settings: dict[str, str] = {}
    files: dict[Path, Wired] = {}

    @staticmethod
    def path() -> Path:
        return hook_folder() / "installed.json"

    @classmethod
    def load(cls) -> Self:
        try:
            return cls.model_validate_json(cls.path().read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (OSError, ValidationError):
            raise InvalidInput(f"cannot read {cls.path()}; delete it, and install again") from None

    def save(self) -> None:
        _write(self.path(), self.model_dump_json(indent=2).encode())

    def places(self) -> dict[Path, str]:
        """Every file that may hold the hook, with its agent."""
        return {file_of(one): one for one in AGENTS} | {
            path: wired.agent for path, wired in self.files.items()
        }


def _folder_of(agent: str) -> Path:
    def named(variable: str, usual: Path) -> Path:
        return Path(os.environ.get(variable) or usual).absolute()

    home = Path.home()
    return {
        "claude-code": named("CLAUDE_CONFIG_DIR", home / ".claude"),
        "codex": named("CODEX_HOME", home / ".codex"),
        "gemini-cli": named("GEMINI_CLI_HOME", home) / ".gemini",
        "opencode": named(
            "OPENCODE_CONFIG_DIR", named("XDG_CONFIG_HOME", home / ".config") / "opencode"
        ),
    }[agent]


def file_of(agent: str) -> Path:
    name = {"codex": "hooks.json", "opencode": "plugins/forewarn.js"}.get(agent, "settings.json")
    return _folder_of(agent) / name


def is_present(agent: str) -> bool:
    return _folder_of(agent).is_dir() or shutil.which(AGENTS[agent].program) is not None


def last_heard(agent: str) -> float | None:
    path = heard_file(hook_folder(), agent)
    return path.stat().st_mtime if path.exists() else None


class Change(NamedTuple):
    agent: str
    path: Path
    # None where there is no file.
    old: str | None
    new: str | None

    def check(self) -> None:
        """So that one agent is not changed when the next cannot be."""
        target = self.path.resolve()
        folder = next(one for one in target.parents if one.exists())
        can_write = os.access(folder, os.W_OK) and (self.old is None or os.access(target, os.W_OK))
        if self.old != self.new and not can_write:
            raise Unavailable(f"{target} is read-only; see `forewarn-hook --print-config`")

    def apply(self) -> None:
        if self.old == self.new:
            return
        if _read(self.path) != self.old:
            raise Unavailable(f"{self.path} has changed meanwhile; run this again")
        if self.new is None:
            self.path.resolve().unlink()
        else:
            _write(self.path, self.new.encode())


def wiring(agent: str, deadline: float) -> Change:
    # In full, as the agent runs it from any folder. -E: PYTHONPATH is that of the user's project.
    words = [sys.executable, "-E", "-P", "-m", MODULE, f"--agent={agent}"]
    words += ["--installed", os.fspath(Installed.path())]

    def with_hook(old: str | None) -> str:
        new = changes.wired(agent, old or "", words, deadline)
        # The others cannot read a file that begins with one.
        return new if agent == "claude-code" else new.removeprefix(_BOM)

    return _change(agent, file_of(agent), with_hook)


def unwiring(agent: str, path: Path, *, created: bool = False) -> Change:
    def without(old: str | None) -> str | None:
        new = old and changes.unwired(agent, old)
        is_left_empty = new != old and (not new or (created and new.strip() == "{}"))
        return None if is_left_empty else new

    return _change(agent, path, without)


def _change(agent: str, path: Path, edit: Callable[[str | None], str | None]) -> Change:
    try:
        old = _read(path)
        return Change(agent, path, old, edit(old))
    except InvalidInput as error:
        raise InvalidInput(f"cannot use {path}: {error}") from None


def _read(path: Path) -> str | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode) or path.stat().st_size > _LARGEST:
            raise InvalidInput(f"it is not a file of at most {_LARGEST >> 20} MB")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InvalidInput(str(error.strerror)) from None
    except UnicodeDecodeError:
        raise InvalidInput("it is not saved as UTF-8") from None


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all, through a link, and with the permissions that the file had."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        draft.touch(0o600)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise Unavailable(f"cannot write {target}: {error.strerror}") from None
