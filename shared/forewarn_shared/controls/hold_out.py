"""Which runs are held out in shadow, so that the rest can be compared with them."""

import re
from dataclasses import dataclass
from typing import Literal

from forewarn_shared.hashing import digest, to_hex

Arm = Literal["guarded", "held_out"]

_CHILD = re.compile(r"([0-9a-f]{16})~[0-9a-f]{16}")


@dataclass(frozen=True)
class Experiment:
    # Also the salt, so that each experiment draws its runs afresh.
    id: str
    share: float
    started_at: float
    ended_at: float | None = None


def family_of(run_id: str) -> str:
    """A run and all its descendants are one family, which is drawn as a whole."""
    child = _CHILD.fullmatch(run_id)
    return child[1] if child else to_hex(digest("family", run_id))


def child_id(family: str, fresh: str) -> str:
    """An id that names its family, so that any process which is given it finds the same arm."""
    return f"{family}~{fresh[:16]}"


def arm_of(salt: str, family: str, share: float) -> Arm:
    return "held_out" if is_drawn(share, salt, family) else "guarded"


def held_out(salt: str, run_id: str, share: float) -> bool:
    return arm_of(salt, family_of(run_id), share) == "held_out"


def is_drawn(share: float, *names: str) -> bool:
    """True for this share of all names, and the same in every process."""
    return digest(*names) % 2**53 < share * 2**53
