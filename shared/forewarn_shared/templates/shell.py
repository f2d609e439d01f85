"""A command keeps its programs, subcommands, flags and packages, and loses its other operands."""

import re
from dataclasses import dataclass

from forewarn_shared.templates.paths import EXTENSION, path_template
from forewarn_shared.templates.sql import is_sql, sql_template
from forewarn_shared.templates.vocabulary import NAMES, is_identifier, is_plain, is_wording

# An unclosed quote or here-document runs to the end, so that broken input hides more, not less.
_TOKEN = re.compile(
    r"""(?P<document><<-?[ ]*\\?["']?(?P<end>\w+).*?(?:\n\s*+(?P=end)(?=\n|\Z)|\Z))
    | (?P<comment>\#[^\n]*|\\\n)
    | (?P<redirect>\d?>&[\d-]|&?\d?>>?|<<<|<(?!\())
    | (?P<separator>&&|\|\||[$<]?\(|[|;&\n`)])
    | (?P<word>(?>(?:'[^']*+'?|"(?>(?:[^"\\]|\\.)*)"?|\\.|\$(?!\()|[^\s'"\\|;&()<>`$])+))""",
    re.VERBOSE | re.DOTALL,
)
_WRAPPER = re.compile(
    r"sudo|env|time|timeout|nohup|nice|xargs|exec|command|watch|npx|uvx|if|then|else|elif|do|while"
    r"|until|!|\{"
)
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
_SYNTAX = re.compile(r"[^\w\x80-\U0010ffff]{1,4}|\$\{?(?:[A-Z_]{1,30}|\w)\}?|in")


@dataclass
class _Command:
    program: str = ""
    previous: str = ""
    subcommands: int = 0
    # Subcommands come before the first operand that is data.
    past_subcommands: bool = False
    installs: bool = False


def shell_template(text: str, depth: int = 0) -> str:
    shown: list[str] = []
    outer: list[_Command] = []
    command, redirected = _Command(), False
    for token in _TOKEN.finditer(text):
        word = token[0]
        if token.lastgroup == "comment":
            continue
        if token.lastgroup == "document":
            word = "<< <value>"
        elif token.lastgroup == "separator":
            if word[-1] == "(" or (word == "`" and not outer):
                outer.append(command)
                # After a word, a bare bracket is part of a sentence or of a file's name.
                command = _Command("echo" if word == "(" and command.program else "")
            elif word in ")`":
                command = outer.pop() if outer else _Command("echo")
            else:
                command = _Command()
            word = ";" if word == "\n" else word
        elif token.lastgroup == "word":
            word = _data(word) if redirected else _word(word, command, depth)
        redirected = token.lastgroup == "redirect" and "&" not in word[1:]
        if shown[-1:] != [word] or word not in (";", "<value>", "<path>"):
            shown.append(word)
    return " ".join(shown).strip("; ")


def _word(raw: str, command: _Command, depth: int) -> str:
    word = raw[1:-1] if len(raw) > 1 and raw[0] == raw[-1] and raw[0] in "'\"" else raw
    previous, command.previous = command.previous, word
    name, equals, _ = word.partition("=")
    if re.match(r"--?[A-Za-z]", word) and raw == word:
        if word in ("-exec", "-execdir"):
            command.program = command.previous = ""
        return _flag(word)
    if equals and name.isupper() and is_identifier(name):
        return f"{name}=<value>"
    if not command.program:
        if word[:1].isdigit() or previous in ("-u", "-g", "--user", "--group") or word == "{}":
            return _data(raw)
        command.program = "" if _WRAPPER.fullmatch(word) else word.rsplit("/", 1)[-1] or word
        if _is_program(word) and not EXTENSION.search(word):
            return word
        command.past_subcommands = True
        return _data(raw)
    if depth < 2 and raw != word:
        if re.fullmatch(r"(?:ba|z)?sh -l?c", f"{command.program} {previous}"):
            return f"'{shell_template(word, depth + 1)}'"
        if re.search("sql|mariadb|duckdb", command.program) and is_sql(word):
            return f'"{sql_template(word)}"'
    if previous == "-m" and command.program.startswith("python") and is_identifier(word):
        command.program, command.past_subcommands = word, False
        return word
    return word if _is_shown(word, previous, command) else _data(raw)


def _is_shown(word: str, previous: str, command: _Command) -> bool:
    if command.program in ("which", "whereis", "type", "man"):
        return _is_program(word)
    if previous == "-type":
        return len(word) == 1 and word.isascii()
    if previous.startswith("-") and not _BARE_FLAG.fullmatch(previous):
        return False
    if command.installs:
        package = _PACKAGE.fullmatch(word)
        return bool(package and is_identifier(package[1].lstrip("@").replace("/", "-")))
    if word in _INSTALL and _INSTALLER.fullmatch(command.program):
        command.installs = True
        return True
    if (
        command.past_subcommands
        or command.subcommands == 2
        or _TAKES_DATA.fullmatch(command.program)
        or not (re.fullmatch(r"[a-z][a-z\d-]+", word) and word not in NAMES and is_plain(word))
    ):
        command.past_subcommands = True
        return False
    command.subcommands += 1
    return True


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
