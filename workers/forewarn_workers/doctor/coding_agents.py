"""Says which coding agents on this machine are wired in, and when each was last heard."""

from collections.abc import Iterator
from datetime import datetime

from forewarn_shared.coding_agents import AGENTS
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_workers.doctor.findings import Finding
from forewarn_workers.wiring import changes, places, team


def team_server(url: str, namespace: str) -> Finding:
    try:
        team.reach(url, namespace)
    except Unavailable as error:
        return Finding(
            "redis", "fail", str(error), "check the network, or install with a new --url"
        )
    return Finding("redis", "ok", f"your team's, at {team.named(url)}, answers")


def coding_agents(installed: places.Installed) -> Iterator[Finding]:
    """Nothing is said of an agent that is not on this machine."""
    for path, agent in installed.places().items():
        again = f"run `forewarn install {agent}`"
        try:
            change = places.unwiring(agent, path)
        except InvalidInput as error:
            yield Finding(agent, "warn", str(error), again)
            continue
        if change.old == change.new:
            if path in installed.files:
                yield Finding(agent, "warn", f"the hook is gone from {path}", again)
            elif places.is_present(agent):
                yield Finding(agent, "ok", "not wired in")
        elif changes.is_switched_off(agent, change.old or ""):
            yield Finding(agent, "warn", "wired in, but its hooks are off", f"see {path}")
        elif heard := places.last_heard(agent):
            when = datetime.fromtimestamp(heard).astimezone()
            yield Finding(agent, "ok", f"wired in, last heard {when:%Y-%m-%d %H:%M %Z}")
        else:
            approve = ", and approve its hooks with /hooks" if agent == "codex" else ""
            start = f"start {AGENTS[agent].title}{approve}"
            yield Finding(agent, "warn", "wired in, but never heard", start)
