"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    check: str
    # `fail`: Forewarn is not working, or is losing events. `warn`: it may come to that.
    status: Literal["ok", "warn", "fail"]
    found: str
    mend: str | None = None
