"""A remote run's log in Redis. Standard library only, as the hook writes it on every step."""

import os
from collections.abc import Collection
from hashlib import blake2b

from forewarn_shared.wire.asking import Command as Command
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import Keys

# A step takes three entries: its call, what it was told, and its result.
LOG_LENGTH = 600
LOG_LIFE = 3600
# An entry holds an event, perhaps with its call's mark, or else a review's note.
NOTE_FIELD = b"note"
MARK_FIELD = b"mark"
# For a process that keeps its own runs.
MARK_KEY = os.urandom(32)

_RUN_SETTINGS = frozenset(
    {
        *("policy", "min_confidence", "on_unchecked", "block_when_stale"),
        *("on_loop", "tool_limits", "warn_risk", "fact_forget_below"),
        *("trial_share", "trial_interval"),
    }
)
_RUN_SETTING_PREFIXES = ("loop_", "poll_", "max_", "retrieval_")


def is_run_setting(name: str) -> bool:
    """Whether a run may choose this setting for its own reviews."""
    return name in _RUN_SETTINGS or name.startswith(_RUN_SETTING_PREFIXES)


def mark_of(withheld: Collection[str], key: bytes) -> int:
    """Tells apart calls that differ only in what was withheld from them.

    The key stays with whoever saw the secrets, so that nobody else can test a guess against a
    mark. Marks go no further than the run's log and its channel in any case.
    """
    if not withheld:
        return 0
    data = "\0".join(sorted(withheld)).encode("utf-8", "replace")
    return int.from_bytes(blake2b(data, key=blake2b(key).digest(), digest_size=6).digest())


def appending(
    keys: Keys, run: str, source: str, data: bytes, field: bytes = EVENT_FIELD, mark: int = 0
) -> list[Command]:
    """The commands that add an entry to a run's log, where its next review finds it at once."""
    key = keys.run_log(run, source)
    add: Command = ("XADD", key, "MAXLEN", LOG_LENGTH, "*", field, data)
    add += (MARK_FIELD, mark) if mark else ()
    return [add, ("EXPIRE", key, LOG_LIFE)]
