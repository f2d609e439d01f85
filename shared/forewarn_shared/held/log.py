"""A held run's log in Redis. Standard library only, as a new process writes it on every step."""

from forewarn_shared.events import EVENT_FIELD
from forewarn_shared.keys import Keys

# A step takes three entries: its call, what it was told, and its result.
LOG_LENGTH = 600
LOG_LIFE = 3600

_RUN_SETTINGS = frozenset(
    {
        *("policy", "min_confidence", "on_unchecked", "block_when_stale"),
        *("on_loop", "tool_limits", "warn_risk", "fact_forget_below"),
        *("trial_share", "trial_interval"),
    }
)
_RUN_SETTING_PREFIXES = ("loop_", "poll_", "max_", "retrieval_")

Command = tuple[str | bytes | int, ...]


def is_run_setting(name: str) -> bool:
    """Whether a run may choose this setting for its own reviews."""
    return name in _RUN_SETTINGS or name.startswith(_RUN_SETTING_PREFIXES)


def appending(
    keys: Keys, run: str, source: str, data: bytes, field: bytes = EVENT_FIELD
) -> list[Command]:
    """The commands that add an event to a run's log, where its next review finds it at once."""
    key = keys.held(run, source)
    return [("XADD", key, "MAXLEN", LOG_LENGTH, "*", field, data), ("EXPIRE", key, LOG_LIFE)]
