"""`forewarn install` and `uninstall`: the hook in every coding agent on this machine."""

import argparse
import difflib
import os
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from forewarn_shared import addresses
from forewarn_shared.coding_agents import AGENTS
from forewarn_shared.errors import ForewarnError, InvalidInput
from forewarn_shared.settings import Settings
from forewarn_workers.cli import on_demand
from forewarn_workers.cli.terminal import Commands, add_command, counted, print_note, print_table
from forewarn_workers.wiring import changes, places, team
from forewarn_workers.wiring.places import Change, Installed, Wired

_DECLINED = 1
_NEXT = {
    "claude-code": "start a new session, in a folder that you trust; /hooks lists the hooks",
    "codex": "it runs no hook until you approve it: start codex, type /hooks and trust these",
    "gemini-cli": "start a new session, in a folder that you trust; /hooks lists the hooks",
    "opencode": "start it again",
}


def register(commands: Commands) -> None:
    common = ["--data-dir", "--namespace"]
    installing = add_command(commands, "install", install, common, extra="local")
    add = installing.add_argument
    add("agents", nargs="*", type=_agent, metavar="AGENT", help=f"of {', '.join(AGENTS)}")
    add("--url", help="join a team's Redis instead of the local stack")
    for parser in installing, add_command(commands, "uninstall", uninstall, ["--data-dir"]):
        parser.add_argument("--yes", action="store_true", help="answer yes to every question")
        parser.add_argument("--dry-run", action="store_true", help="only show the changes, in full")
        parser.set_defaults(wakes=False)


def _agent(text: str) -> str:
    for name, agent in AGENTS.items():
        if text.lower() in (name, agent.program):
            return name
    raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(AGENTS)}")


def install(options: argparse.Namespace, settings: Settings) -> int:
    """Wire Forewarn into your coding agents, and learn from their saved transcripts."""
    from forewarn_workers.replay.past import saved_transcripts

    if not (agents := list(dict.fromkeys(options.agents)) or [*filter(places.is_present, AGENTS)]):
        raise InvalidInput(f"no coding agent was found; name one of {', '.join(AGENTS)}")
    installed = Installed.load()
    settings = _chosen(options, settings, installed)
    planned = [places.wiring(agent, settings.deadline) for agent in agents]
    saved = saved_transcripts(agents, os.environ)
    _show(planned, "add the hook to", options)
    if settings.url:
        print(f"\nPrompts, calls and results go, redacted, to {team.named(settings.url)}.")
    else:
        print(f"\nThe memory stays on this machine, in {_short(installed.settings['data_dir'])}.")
    found = counted(sum(map(len, saved.values())), "saved transcript")
    if options.dry_run:
        print(f"It would offer to learn from {found}. Nothing was changed.")
        return 0
    if not _agrees("Go ahead?", options):
        print("Nothing was changed.")
        return _DECLINED
    if settings.url:
        team.reach(settings.url, settings.namespace)
    serving = settings if settings.url else on_demand.enable(settings)
    for change in planned:
        installed.files.setdefault(change.path, Wired(agent=change.agent, created=not change.old))
    installed.save()
    print()
    for change in planned:
        change.apply()
        is_off = changes.is_switched_off(change.agent, change.new or "")
        then = "your settings turn all its hooks off" if is_off else _NEXT[change.agent]
        print(f"{AGENTS[change.agent].title} is wired in. {then[0].upper()}{then[1:]}.")
    sent = f", and send their steps to {team.named(settings.url)}" if settings.url else ""
    if any(saved.values()) and _agrees(f"\nLearn from {found}{sent}?", options, needed=False):
        from forewarn_workers.cli.learned import show_learned
        from forewarn_workers.replay.past import learn_from_past

        show_learned(learn_from_past(saved, serving))
    return 0


def uninstall(options: argparse.Namespace, settings: Settings) -> int:
    """Take Forewarn out of your coding agents, and stop the local stack. The data stays."""
    installed, planned = Installed.load(), []
    for path, agent in installed.places().items():
        wired = installed.files.get(path)
        try:
            change = places.unwiring(agent, path, created=bool(wired and wired.created))
        except InvalidInput as error:
            if wired:
                raise
            print_note(f"{error}; it is left alone")
        else:
            planned += [change] if change.new != change.old else []
    data = addresses.data_dir(options.data_dir or _data_dir(installed) or settings.data_dir)
    settings = settings.model_copy(update={"data_dir": data})
    if not (planned or on_demand.is_enabled(settings) or Installed.path().exists()):
        print("Forewarn is not installed in any coding agent.")
        return 0
    _show(planned, "take the hook out of", options)
    if options.dry_run or not _agrees("\nGo ahead?", options):
        print("Nothing was changed.")
        return 0 if options.dry_run else _DECLINED
    for change in planned:
        change.apply()
    stopped = " The local stack is stopped." if on_demand.disable(settings) else ""
    Installed.path().unlink(missing_ok=True)
    kept = f" What it learned is kept in {_short(data)}." if data.exists() else ""
    print(f"Forewarn is uninstalled.{stopped}{kept}")
    return 0


def _data_dir(installed: Installed) -> Path | None:
    return Path(data) if (data := installed.settings.get("data_dir")) else None


def _chosen(options: argparse.Namespace, settings: Settings, installed: Installed) -> Settings:
    """Notes in `installed` what the hook must know. What is not chosen again stays as it was."""
    kept, given = installed.settings, settings.model_fields_set
    data = addresses.data_dir(settings.data_dir or _data_dir(installed))
    url = None if settings.url == addresses.redis_url(data) else settings.url
    if url and not options.url and urlsplit(url).hostname not in (None, "localhost", "127.0.0.1"):
        raise InvalidInput(f"your settings name {team.named(url)}; to join it, give it as --url")
    if "url" in kept and not url:
        raise InvalidInput(
            f"your agents have joined {team.named(kept['url'])}; "
            "give --url again, or leave it with `forewarn uninstall`"
        )
    kept |= {name: getattr(settings, name) for name in ("namespace", "source") if name in given}
    kept |= {"data_dir": os.fspath(data)} | ({"url": url} if url else {})
    if config := options.config or os.environ.get("FOREWARN_CONFIG"):
        kept["config"] = os.fspath(Path(config).absolute())
    again: dict[str, str] = {name: kept[name] for name in ("namespace", "source") if name in kept}
    return settings.model_copy(update={**again, "url": url, "data_dir": data})


def _show(planned: list[Change], doing: str, options: argparse.Namespace) -> None:
    rows = []
    for change in planned:
        change.check()
        had_hook = bool(change.old and change.new and options.run is install)
        had_hook = had_hook and changes.is_wired(change.agent, change.old or "")
        what = "renew the hook in" if had_hook else doing
        what = "nothing to change in" if change.old == change.new else what
        rows.append([AGENTS[change.agent].title, f"{what} {_short(change.path)}"])
    print_table(rows, "<<")
    for change in planned if options.dry_run else ():
        old, new = ((text or "").splitlines() for text in (change.old, change.new))
        name = _short(change.path)
        for line in difflib.unified_diff(old, new, name, name, n=1, lineterm=""):
            print(f"\n{line}" if line == f"--- {name}" else line)


def _agrees(question: str, options: argparse.Namespace, *, needed: bool = True) -> bool:
    if options.yes:
        return True
    with suppress(EOFError):
        if sys.stdin is not None:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    print()
    if needed:
        raise ForewarnError("nobody answered, so nothing was changed; give --yes to go ahead")
    return False


def _short(path: Path | str) -> str:
    path, home = Path(path), Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
