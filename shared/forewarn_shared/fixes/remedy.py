"""A remedy as a rule finds it, and the one place where it is put into words."""

from typing import Literal, NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.review import FixKind

Way = Literal["run", "call", "set", "look", "swap", "add", "drop", "pass"]

_WORDING: dict[Way, tuple[FixKind, str]] = {
    "run": ("prepare", "first run: {new}"),
    "call": ("prepare", "first call: {new}"),
    "set": ("prepare", "set the environment variable {new}"),
    "look": ("prepare", "look up the real {old} first: {new}"),
    "swap": ("change", "use {new} instead of {old}"),
    "add": ("change", "add {new}"),
    "drop": ("change", "drop {old}"),
    "pass": ("change", "pass {new}"),
}


class Remedy(NamedTuple):
    way: Way
    # What to do, and what it replaces or is about. Both are templates.
    new: str = ""
    old: str = ""
    # What runs that did the same thing have in common, if their texts may differ.
    essence: str = ""
    # `new` with the scripts and relative paths that only its own repository may read.
    own: str = ""
    # The unmasked step by which its hazard is judged, if that is not the one that worked.
    source: Action | None = None
    # It installs something that the error does not account for.
    unexplained: bool = False
    # What `new` is the name of, such as a table.
    sort: str = ""

    @property
    def kind(self) -> FixKind:
        return _WORDING[self.way][0]

    @property
    def instead(self) -> str | None:
        """For a swap, only the right thing. A small model copies whichever name it read last."""
        return self.new.strip("`") if self.way == "swap" else None

    @property
    def text(self) -> str:
        return _WORDING[self.way][1].format(new=f"{self.sort} {self.new}".strip(), old=self.old)


def as_code(command: str) -> str:
    """Inside a sentence, a reader must see where a command of several words ends."""
    return f"`{command}`" if " " in command else command
