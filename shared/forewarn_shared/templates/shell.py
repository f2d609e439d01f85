"""Commands and statements as another run may see them."""

import re
from collections.abc import Iterator

from forewarn_shared.calls import Command, looks_like_sql, read_shell
from forewarn_shared.calls.call import statements_of
from forewarn_shared.calls.sql import KEYWORDS, Token, sql_tokens
from forewarn_shared.calls.syntax import shell_tokens
from forewarn_shared.templates.vocabulary import (
    EXTENSION,
    NAMES,
    is_identifier,
    is_plain,
    is_wording,
    path_template,
)

# SQL keeps its keywords and the names in its schema, and loses its literals.

_BARE = ("name", "keyword", "number")
_VERBS = ("select", "insert", "update", "delete", "create", "alter", "drop", "show", "use")
_BEFORE_TABLE = ("from", "join", "into", "update", "table")
_COMPARISONS = ("=", "<", ">", "<=", ">=", "<>", "!=", "like", "ilike", "between")
_BEFORE_VALUE = (*_COMPARISONS, "then", "else", "user", "role", "to")
_CURRENT = re.compile(r"current_(?:date|time|timestamp|user|schema)")
_LIST = re.compile(r"(<(?:value|n)>)(?:, ?<(?:value|n)>)+")


def sql_template(statement: str) -> str:
    statement = statement[:_READ]
    tokens = _joined(sql_tokens(statement))
    # A tool for SQL is also sent sentences.
    if not (looks_like_sql(statement) or (tokens and tokens[0].value in _VERBS)):
        return "<value>"
    shown: list[str] = []
    previous, done, bare, listing = "", 0, 0, False
    for kind, text, start, end in tokens:
        lower, following = text.lower(), statement[end : end + 1]
        keyword = lower in KEYWORDS or lower == "key" or bool(_CURRENT.fullmatch(lower))
        bare = bare + 1 if kind in _BARE and not keyword else 0
        if keyword:
            listing = lower in ("values", "in") or (listing and lower in ("null", "true", "false"))
        # Dialects differ on where these end, so what follows may be data or a remark.
        if text in ("#", "``") or (kind == "literal" and "\\'" in text):
            shown.append(" <value>")
            break
        if kind == "comment":
            continue
        # Quotes are often forgotten, so a bare word counts as a value where one is expected.
        is_value = previous in _BEFORE_VALUE or listing
        if kind == "literal" or (kind == "sign" and not text.isascii()):
            text = "<value>"
        elif kind == "quoted":
            name = text.strip('"`[]')
            certain = previous in (*_BEFORE_TABLE, ".") or following == "." or text[0] == "`"
            fits = is_identifier(name) if certain else is_plain(name) and name.lower() not in NAMES
            text = text if fits and not is_value else "<value>"
        elif kind in _BARE and not keyword:
            if text[0].isdigit():
                text = "<n>"
            elif bare > 2:
                # Three names in a row are a sentence, not SQL.
                return _LIST.sub(r"\1", "".join(shown[:-2])) + " <value>"
            elif not is_identifier(text) or (
                is_value
                and following != "("
                and not re.fullmatch(r"\w{1,3}\.\w+|\w+\.\w*_\w+", text)
            ):
                text = "<value>"
        shown.append(" " + text if shown and start > done else text)
        previous, done = lower, end
    return _LIST.sub(r"\1", "".join(shown))


def _joined(tokens: list[Token]) -> list[Token]:
    """`a.b`, `a-b` and `a@b` are each shown or masked whole."""
    held: list[Token] = []
    for token in tokens:
        if len(held) > 1 and token.kind in _BARE and held[-1].text in ".@-":
            first, sign = held[-2:]
            if first.kind in _BARE and (first.end, sign.end) == (sign.start, token.start):
                whole = first.text + sign.text + token.text
                held[-2:] = [Token("name", whole, first.start, token.end)]
                continue
        held.append(token)
    return held


# A command keeps its programs, subcommands, flags and packages, and loses its other operands.


_READ = 2000
_DEEPEST = 2
# What other launchers are given may name a host, a container or somebody's own script.
_SHOWN_LAUNCHER = re.compile(r"python[\d.]*|find|npx|uvx|watch")
_TAKES_DATA = re.compile(
    r"echo|printf|cat|[ef]?grep|rg|ls|cd|rm|rmdir|mkdir|mv|cp|ln|touch|find|sed|awk|head|tail|wc"
    r"|ch(?:own|grp|mod)|user(?:add|del|mod)|adduser|passwd|su|id|ssh|mail|say|tee|for|stat"
)
_INSTALLER = re.compile(
    r"pip[\d.x]*|uv|poetry|conda|(?:micro)?mamba|apt(?:-get|-cache)?|apk|yum|dnf|brew|p?npm|yarn"
    r"|bun|cargo|gem|go|composer|dpkg|pacman"
)
_INSTALL = ("install", "i", "add", "uninstall", "remove", "purge", "show", "get", "require")
_PACKAGE = re.compile(
    r"((?:@[a-z-]+/)?[A-Za-z][\w.+-]{0,60}?)(?:\[[a-z,-]+\])?(?:(?:[=<>~!]=?|@\^?)(?:\d[\w.*,<=]{0,20}|latest))?",
    re.ASCII,
)
_BARE_FLAG = re.compile(
    r"-[yqUgDv]+|--(?:yes|quiet|user|upgrade|global|dev|pre|(?:no|save|force|break)[a-z-]*)"
)
_LONG_OPTION = re.compile(
    r"-(?:i?(?:name|path|regex)|(?:max|min)depth|[acm](?:time|min)|print[f0]|perm)"
)
_ONE_REDIRECT = re.compile(r"\d?[<>]{1,2}(?:&[\d-]?)?")
_SYNTAX = re.compile(r"[^\w\x80-\U0010ffff]{1,4}|\$\{?(?:[A-Z_]{1,30}|\w)\}?|in")


def shell_template(text: str, depth: int = 0) -> str:
    commands = [one for one in read_shell(text).commands if _is_spelt_out(one)]
    # A launched command is listed before its holder, and knows its own words better.
    placed = {
        start: word
        for command in reversed(commands)
        if command.source == text and command.span[0] < _READ
        for start, word in _words_of(command)
    }
    wrappers = {name for command in commands for name in command.wrappers}
    scripts = {command.source for command in commands} if depth < _DEEPEST else set()
    shown: list[str] = []
    done, previous = 0, ""
    for kind, start, end in shell_tokens(text):
        if start >= _READ:
            break
        raw, gap = text[start : min(end, _READ)], text[done:start]
        if "\n" in gap.replace("\\\n", "") and shown[-1:] != [";"]:
            shown.append(";")
        done, before, previous = end, previous, kind
        if before == "document":
            continue
        if kind != "word":
            word = {"syntax": raw, "document": "<< <value>", "broken": "<value>"}[kind]
        elif _unquoted(raw) != raw and _unquoted(raw) in scripts:
            word = f"'{shell_template(_unquoted(raw), depth + 1)}'"
        else:
            word = raw if raw in wrappers else placed.get(start) or _setting(raw) or _data(raw)
        if before == "syntax" and not gap and _ONE_REDIRECT.fullmatch(shown[-1] + raw):
            shown[-1] += raw
        elif shown[-1:] != [word] or word not in (";", "<value>", "<path>"):
            shown.append(word)
    return " ".join(shown).strip("; ")


def _is_spelt_out(command: Command) -> bool:
    if "launched" not in command.within:
        return True
    return "ssh" not in command.wrappers and any(map(_SHOWN_LAUNCHER.fullmatch, command.wrappers))


def _words_of(command: Command) -> Iterator[tuple[int, str]]:
    """Where each word starts, and its template. Variables stay as they are typed."""
    (first, program), *words = {a: command.source[a:b] for a, b in command.spans}.items()
    name = _unquoted(program)
    is_named = _is_program(name) and not EXTENSION.search(name)
    yield first, name if is_named else _setting(program) or _data(program)
    # Subcommands come before the first operand that is data.
    subcommands = 2 if is_named and not _TAKES_DATA.fullmatch(name) else 0
    installs, word = False, ""
    for start, raw in words:
        previous, word = word, _unquoted(raw)
        if setting := _setting(raw):
            yield start, setting
            continue
        if raw != word and looks_like_sql(word) and statements_of(command):
            yield start, f'"{sql_template(word)}"'
            continue
        if command.program in ("which", "whereis", "type", "man"):
            is_shown = _is_program(word)
        elif previous.startswith("-") and not _BARE_FLAG.fullmatch(previous):
            is_shown = previous == "-type" and len(word) == 1 and word.isascii()
        elif installs:
            is_shown = _is_package(word)
        elif word in _INSTALL and _INSTALLER.fullmatch(command.program.rpartition("/")[2]):
            is_shown = installs = True
        else:
            is_shown = subcommands > 0 and _is_subcommand(word)
            subcommands = subcommands - 1 if is_shown else 0
        yield start, word if is_shown else _data(raw)


def _unquoted(raw: str) -> str:
    return raw[1:-1] if len(raw) > 1 and raw[0] == raw[-1] and raw[0] in "'\"" else raw


def _setting(raw: str) -> str | None:
    """A flag or an assignment, without its value."""
    if re.match(r"--?[A-Za-z]", raw):
        return _flag(raw)
    name, equals, _ = _unquoted(raw).partition("=")
    return f"{name}=<value>" if equals and name.isupper() and is_identifier(name) else None


def _is_package(word: str) -> bool:
    package = _PACKAGE.fullmatch(word)
    return bool(package and is_identifier(package[1].lstrip("@").replace("/", "-")))


def _is_subcommand(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z\d-]+", word)) and word not in NAMES and is_plain(word)


def _is_program(word: str) -> bool:
    return is_identifier(word) and (word.islower() or word in ("R", "Rscript"))


def _flag(word: str) -> str:
    name, equals, _ = word.partition("=")
    if name.startswith("--"):
        name = name if is_identifier(name[2:]) else "--<name>"
    elif not (
        (re.fullmatch(r"-[A-Za-z]{1,4}\d?", name) and name[2:].lower() not in NAMES)
        or _LONG_OPTION.fullmatch(name)
        or is_wording(name[1:])
    ):
        return name[:2] + "<value>"
    return f"{name}=<value>" if equals else name


def _data(raw: str) -> str:
    word = raw.strip("'\"")
    if not word or _SYNTAX.fullmatch(word):
        return raw[:40]
    if re.fullmatch(r"[+-]?[\d.]+", word):
        return "<n>"
    if not re.search(r"[\s'\"]", word) and ("/" in word or EXTENSION.search(word)):
        return path_template(word)
    return "<value>"
