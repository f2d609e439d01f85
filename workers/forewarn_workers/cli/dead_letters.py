"""`forewarn dead-letters`: the events that took no effect."""

import argparse
from collections import Counter
from typing import TYPE_CHECKING, Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import shorten
from forewarn_shared.review import moment
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    counted,
    positive,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from forewarn_workers.operate.dead_letters import Letter
    from forewarn_workers.runtime.services import Services

_MOST_REASONS = 10


def register(commands: Commands) -> None:
    group = add_group(commands, "dead-letters", "See and retry the events that took no effect.")
    parser = add_command(group, "list", list_letters, OPERATOR, extra="server")
    parser.add_argument("--limit", type=positive, default=100, help="the latest N (default 100)")
    parser = add_command(group, "replay", replay_letters, OPERATOR, extra="server")
    parser.add_argument("ids", nargs="*", metavar="ID", help="only these (default: all)")


def list_letters(options: argparse.Namespace, settings: Settings) -> None:
    """Show dead letters, oldest first."""
    from forewarn_workers.cli.operating import operate
    from forewarn_workers.operate.dead_letters import letters

    found = operate(settings, lambda services: letters(services, settings.namespace))
    latest = [_shown(letter) for letter in found[-options.limit :]]
    if options.json:
        print_json(latest)
    elif not latest:
        print(f"No dead letters in {settings.namespace}.")
    else:
        print_table([("id", "time (UTC)", "reason", "bytes", "event"), *map(_row, latest)], "<<<><")
        if len(found) > len(latest):
            print(f"and {len(found) - len(latest):,} older")


def _shown(letter: "Letter") -> dict[str, Any]:
    return {
        "id": letter.id.decode(),
        "at": letter.at,
        "reason": letter.reason,
        "bytes": letter.size,
        "event": letter.event.decode("utf-8", "backslashreplace"),
    }


def _row(letter: dict[str, Any]) -> tuple[object, ...]:
    time, reason = f"{moment(letter['at']):%Y-%m-%d %H:%M:%S}", _escaped(letter["reason"], 50)
    return letter["id"], time, reason, letter["bytes"], _escaped(letter["event"], 60)


def _escaped(text: str, limit: int) -> str:
    """Odd characters are spelled out and not dropped, since they may be the very fault."""
    ends = text if len(text) <= 2 * limit else text[:limit] + text[-limit:]
    return shorten("".join(one if one.isprintable() else ascii(one)[1:-1] for one in ends), limit)


def replay_letters(options: argparse.Namespace, settings: Settings) -> None:
    """Try dead letters again. Those that are still bad stay."""
    from forewarn_workers.cli.operating import operate
    from forewarn_workers.operate.dead_letters import letters, replay

    async def work(services: "Services") -> tuple[int, dict[bytes, str]]:
        found = {one.id.decode(): one for one in await letters(services, settings.namespace)}
        if unknown := [one for one in options.ids if one not in found]:
            raise InvalidInput(f"{settings.namespace} has no dead letter {unknown[0]}")
        chosen = [found[one] for one in dict.fromkeys(options.ids or found)]
        return len(chosen), await replay(services, settings.namespace, chosen)

    tried, staying = operate(settings, work)
    if options.json:
        kept = [{"id": key.decode(), "reason": why} for key, why in staying.items()]
        print_json({"replayed": tried - len(staying), "kept": kept})
        return
    print(f"Replayed {counted(tried - len(staying), 'dead letter')}, and kept {len(staying):,}.")
    reasons = Counter(staying.values()).most_common(_MOST_REASONS)
    print_table(((count, _escaped(why, 100)) for why, count in reasons), "><", indent=2)
