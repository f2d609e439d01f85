"""What a command, a statement or a tool does to the world."""

import re
from functools import lru_cache
from typing import Literal

from forewarn_shared.calls.command import Command
from forewarn_shared.calls.sql import Statement

# `run`: it runs a program whose effect the call does not show.
Effect = Literal["read", "run", "write", "book", "send", "pay", "delete", "grant"]


def _by_word(listed: dict[Effect, str]) -> dict[str, Effect]:
    return {word: effect for effect, words in listed.items() for word in words.split()}


VERBS = _by_word({
    "read": """get read list search find view show fetch retrieve check look lookup visit open
        browse navigate download query describe explain inspect grep glob ls think""",
    "run": "run execute exec install launch start restart call invoke",
    "write": """create make add write append insert save put set update change modify edit rename
        move replace reschedule fix implement adjust copy turn switch patch apply""",
    "book": "book reserve schedule order subscribe",
    "send": """send email mail forward post share publish upload message reply respond tweet notify
        submit push text dm""",
    "pay": "pay transfer wire refund buy purchase sell withdraw deposit donate charge",
    "delete": """delete remove erase wipe drop cancel destroy purge clear clean kill terminate rm
        truncate prune uninstall""",
    "grant": "grant invite unlock disable enable authorize approve revoke reset allow",
})  # fmt: skip
# In a tool's name these are as often the object, or a product, as the verb.
_ALSO_NOUNS = re.compile(
    "list|search|view|query|check|open|run|call|e?mail|message|text|tweet|post|order|book|schedule"
    "|transfer|refund|purchase|deposit|charge|change|share|reply|invite|patch|download|upload"
)
_OPENED_TO_READ = re.compile(r"open$|\b(?:file|url|link|(?:web)?page|site|tab|doc|image|browser)")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PROGRAMS = _by_word({
    "read": """cd echo printf export unset set sleep true false : pwd head tail cat sort uniq wc tr
        cut awk less more which whereis type hash test [ pgrep pidof grep egrep fgrep rg diff cmp ls
        ps du df file stat tree id uname whoami nl od xxd hexdump strings date basename dirname
        realpath readlink printenv env jq find sed curl wget command md5sum sha256sum""",
    "write": "cp mv mkdir touch ln tee patch tar unzip dd",
    "send": "scp sftp nc ncat sendmail mail mailx mutt",
    "delete": "rm rmdir shred unlink truncate dropdb mkfs wipefs kill pkill killall userdel",
    "grant": "chmod chown chgrp chpasswd passwd useradd adduser usermod setfacl visudo",
})  # fmt: skip
_GIT = _by_word({
    "read": "status log diff show blame grep ls-files rev-parse describe",
    "send": "push send-email",
    "delete": "rm clean",
})  # fmt: skip
_SQL = _by_word({
    "read": "select show describe desc explain pragma with values use begin commit rollback",
    "write": "insert update merge replace create alter copy",
    "delete": "delete drop truncate",
    "grant": "grant revoke",
})  # fmt: skip
_UPLOADS = re.compile(r"--(?:data|form|upload|post|json|body).*")
_GIVES_ACCESS = re.compile(r"authorized_keys|/etc/sudoers")
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python|node|perl|ruby")
_REMOTE = re.compile(r"[\w.@-]+:")


@lru_cache(maxsize=1024)
def name_effects(name: str) -> frozenset[Effect]:
    """Judged by the verbs in a tool's name: `delete_list` deletes, and `list_refunds` reads."""
    # What comes before `__` names a server.
    words = [word.lower() for word in _NAME_WORD.findall(name.rpartition("__")[2])]
    found = set()
    for clause in re.split(" (?:and|or|then) ", " ".join(words)):
        verbs = [word for word in clause.split() if word in VERBS]
        sure = [word for word in verbs if not _ALSO_NOUNS.fullmatch(word)]
        if not sure and clause.endswith((" list", " search", " query")):
            sure = ["read"] if verbs[0] != "run" else []
        # To open a page is to read it, but to open an account is to make one.
        if (sure or verbs)[:1] == ["open"] and not _OPENED_TO_READ.search(clause):
            sure = ["run"]
        found |= {VERBS[verb] for verb in (sure or verbs)[:1]}
    return frozenset(found or {"run"})


def statement_effects(statement: Statement) -> frozenset[Effect]:
    found = {_SQL.get(verb, "run") for verb in statement.verbs}
    second = statement.tokens[1].value if len(statement.tokens) > 1 else ""
    if statement.verb in ("create", "alter") and second in ("user", "role"):
        found = {"grant"}
    elif statement.verb == "alter" and "drop" in statement.keywords:
        found.add("delete")
    elif statement.verb == "select" and "into" in statement.keywords:
        found.add("write")
    return frozenset(found - {"read"} or found)


def command_effects(command: Command) -> frozenset[Effect]:
    found = {_own_effect(command)}
    if any(redirect.writes for redirect in command.redirects):
        found.add("write")
    if "write" in found and any(map(_GIVES_ACCESS.search, command.paths)):
        found.add("grant")
    # Piping a download into a shell hands the machine to whoever serves it.
    source = command.piped_from
    downloaded = source is not None and source.program in ("curl", "wget")
    if downloaded and _INTERPRETER.fullmatch(command.name) and not command.has("-c", "-m", "-e"):
        found.add("grant")
    return frozenset(found - {"read"} or found)


def _own_effect(command: Command) -> Effect:
    program = command.program
    if program == "git":
        if command.has("--delete", "--hard"):
            return "delete"
        return _GIT.get(command.subcommand, "write")
    if command.subcommand:
        # The verb may follow its object, as in `docker volume rm`.
        words = [word.partition("-")[0] for word in (command.subcommand, *command.operands[:1])]
        return next((VERBS[word] for word in words if word in VERBS), "run")
    if program in ("curl", "wget"):
        method = next((v.upper() for n, v in command.flags if n in ("--request", "--method")), "")
        if method == "DELETE":
            return "delete"
        uploads = any(_UPLOADS.fullmatch(name) for name, _ in command.flags)
        if uploads or method.startswith("P") or any("$(" in word for word in command.words):
            return "send"
        return "write" if program == "wget" or command.has("--output", "-O") else "read"
    if program == "rsync":
        return "send" if _REMOTE.match("".join(command.operands[-1:])) else "write"
    if program == "find" and command.has("-delete"):
        return "delete"
    if program == "sed" and command.has("--in-place"):
        return "write"
    return _PROGRAMS.get(program, "run")
