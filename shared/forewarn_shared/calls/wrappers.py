"""Programs that run another program, and where in their words that one starts."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class _Wrapper(NamedTuple):
    # Its options that take the next word.
    valued: str = ""
    # How many operands of its own come before the command.
    operands: int = 0
    # Its options with which it runs nothing.
    idle: str = ""


# These only change how the command runs, so the command stands in their place.
_WRAPPERS = {
    "sudo": _Wrapper(
        "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir",
        idle="-l -e -v --list --edit",
    ),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u -C --unset --chdir"),
    **dict.fromkeys(("timeout", "gtimeout"), _Wrapper("-s -k --signal --kill-after", 1)),
    "time": _Wrapper("-f -o --format --output"),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n --class --classdata", idle="-p"),
    "stdbuf": _Wrapper("-i -o -e"),
    "xargs": _Wrapper("-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file"),
    "command": _Wrapper(idle="-v -V"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w -E --timeout", 1),
    "chroot": _Wrapper(operands=1),
    "taskset": _Wrapper(operands=1, idle="-p"),
    "strace": _Wrapper("-e -o -p -s"),
    "sshpass": _Wrapper("-p -f -d"),
    "runuser": _Wrapper("-u -g --user"),
    "gosu": _Wrapper(operands=1),
    "pkexec": _Wrapper("--user"),
    "caffeinate": _Wrapper("-t -w"),
    "xvfb-run": _Wrapper("-e -f -n -p -s -w"),
    **dict.fromkeys(("chronic", "fakeroot", "proxychains", "proxychains4"), _Wrapper("-f")),
    **dict.fromkeys(("nohup", "setsid", "builtin", "busybox", "unbuffer", "coproc"), _Wrapper()),
    # After `time` or `!`, the grammar takes the shell's own words for programs.
    **dict.fromkeys(("{", "!", "if", "then", "else", "while", "until", "do"), _Wrapper()),
}
_IN_CONTAINER = _Wrapper(
    "-e -u -v -w -p -m -l -h --env --env-file --user --volume --workdir --publish --name --network"
    " --entrypoint --mount --platform --memory --cpus --gpus --label --restart --add-host",
    1,
)
# These do something of their own, such as reaching a host, and launch a command there.
_LAUNCHERS = {
    "ssh": _Wrapper("-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w", 1),
    "watch": _Wrapper("-n --interval"),
    "npx": _Wrapper("-p --package"),
    "uvx": _Wrapper("--from --with -p --python"),
    "uv run": _Wrapper("--with --project --directory --extra --group --package -p --python"),
    "conda run": _Wrapper("-n -p --name --prefix"),
    **dict.fromkeys(("poetry run", "pipenv run", "bundle exec", "pnpm exec"), _Wrapper()),
    **dict.fromkeys(("yarn exec", "npm exec", "pipx run", "git submodule foreach"), _Wrapper()),
    "direnv exec": _Wrapper(operands=1),
    **dict.fromkeys(("docker exec", "docker run", "podman exec", "podman run"), _IN_CONTAINER),
    **dict.fromkeys(("docker-compose exec", "docker compose exec"), _IN_CONTAINER),
    **dict.fromkeys(("docker-compose run", "docker compose run"), _IN_CONTAINER),
}
_MAY_LAUNCH = {name.split()[0] for name in _LAUNCHERS}
_LAUNCHING = (("exec",), ("run",))
_SCRIPTED = {"npm", "pnpm", "yarn", "bun", "cargo", "go", "dotnet", "bazel", "nix", "swift"}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"}
_SWITCH_USER = {"su", "runuser"}
# With the flag after which all their words are a script.
_OTHER_SHELLS = {"cmd": ("/c",), "nix-shell": ("--run", "--command")}
_OTHER_SHELLS |= dict.fromkeys(("pwsh", "powershell"), ("-c", "-command"))
_RUNS_TEXT = {*_SHELLS, *_OTHER_SHELLS, *_SWITCH_USER, "eval", "trap", "env", "flock", "script"}
_COMMAND_FLAG = re.compile(r"-[A-Za-z]*c|--command")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)


def program_of(word: str) -> str:
    in_path = "bin/" in word or (word.startswith("$") and "/" in word)
    return (word.rpartition("/")[2] if in_path else word).removesuffix(".exe")


def wrapped(words: Sequence[str], start: int) -> int | None:
    """Where the command begins, if the word at `start` is a wrapper that is given one."""
    wrapper = _WRAPPERS.get(program_of(words[start]))
    return _past(wrapper, words, start + 1) if wrapper else None


def script_in(program: str, words: Sequence[str]) -> str | None:
    """The text that a shell, `eval` or the like is given to run in its place."""
    if program not in _RUNS_TEXT:
        return None
    if program == "eval":
        return " ".join(words)
    if program == "trap":
        return words[0] if len(words) > 1 and not words[0].startswith("-") else None
    if program in _SHELLS:
        at = _past(_Wrapper("-o -O +o +O --rcfile"), words, 0)
        flags = words[:at]
        given = any(flag[:1] == "-" and flag[1:2] != "-" and "c" in flag for flag in flags)
        return words[at] if at is not None and given else None
    if marks := _OTHER_SHELLS.get(program):
        starts = (at + 1 for at, word in enumerate(words) if word.lower() in marks)
        return " ".join(words[next(starts, len(words)) :]) or None
    for at, word in enumerate(words[: 2 if program == "env" else None]):
        if word.startswith(("--command=", "--split-string=")):
            return word.partition("=")[2]
        if word == "-S" if program == "env" else _COMMAND_FLAG.fullmatch(word):
            return " ".join(words[at + 1 : None if program == "env" else at + 2])
    return None


def runs_its_input(program: str, words: Sequence[str]) -> bool:
    if program in ("source", "."):
        return bool(words) and words[0].startswith(("/dev/stdin", "<("))
    if program in _SHELLS:
        at = _past(_Wrapper("-o -O +o +O"), words, 0)
        from_input = at is None or "-s" in words[:at] or words[at].startswith(("/dev/stdin", "<("))
        return from_input and "-n" not in words
    if program == "ssh":
        return _past(_LAUNCHERS["ssh"], words, 0) is None
    return program == "su" or (program == "sudo" and bool({"-s", "-i"} & set(words)))


def launched(program: str, words: Sequence[str]) -> list[slice]:
    """Which of a command's words are other commands that it starts."""
    if program.startswith("python") and "-m" in words[:2]:
        return [slice(words.index("-m") + 1, None)]
    if program == "find":
        found, start = [], 0
        for at, word in enumerate([*words, ";"]):
            if start and word in (";", "+"):
                found.append(slice(start, at))
                start = 0
            elif not start and word in ("-exec", "-execdir", "-ok", "-okdir"):
                start = at + 1
        return found
    for length in range(3 if program in _MAY_LAUNCH else 0):
        if launcher := _LAUNCHERS.get(" ".join([program, *words[:length]])):
            begins = _past(launcher, words, length)
            return [] if begins is None else [slice(begins, None)]
    # As in `aws-vault exec prod -- ...`. A package's own `run` hands these words to a script.
    launches = program == "kubectl" or (tuple(words[:1]) in _LAUNCHING and program not in _SCRIPTED)
    return [slice(words.index("--") + 1, None)] if launches and "--" in words else []


def _past(wrapper: _Wrapper, words: Sequence[str], at: int) -> int | None:
    valued, operands = wrapper.valued.split(), wrapper.operands
    while at < len(words):
        word = words[at]
        if word in wrapper.idle.split():
            return None
        if word.startswith("-") or word in valued:
            # In a cluster such as `-iu`, the last letter decides, unless it is part of a value.
            clustered = word[1:].isalpha() and word[:2] not in valued and f"-{word[-1]}" in valued
            at += word in valued or clustered
        elif operands:
            operands -= 1
        elif not ASSIGNMENT.match(word):
            return at
        at += 1
    return None
