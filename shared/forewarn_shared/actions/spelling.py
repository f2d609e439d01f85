"""The one spelling of a call or a text, which its signature is the hash of.

Lesson ids hash the signature, and rulings outlive the events that they were made on. So a change
here parts stored lessons from their calls: teach `calls/` a new spelling, not these tables.
"""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from forewarn_shared.calls.call import Language, Leaf, flatten
from forewarn_shared.calls.command import SWITCH
from forewarn_shared.calls.syntax import parse
from forewarn_shared.text import visible_text

if TYPE_CHECKING:
    from tree_sitter import Node


# Masks what changes from one occurrence of an action to the next. Amounts are left alone.


ID = "<id>"
# Ids in the depths of a long text are not worth the time that it takes to find them.
_REACH = 2000

_NUMBERED = (
    "id|pid|process|order|ticket|invoice|issue|pr|job|task|user|customer|account|session|request"
    "|transaction|payment|booking|reservation|message|record|build|run|container|case|shipment"
)
_PATTERNS = re.compile(
    r"""
      \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b               # a uuid
    | (?<!\d)\d{4}-?\d\d-?\d\d[Tt_ -]\d\d[:-]?\d\d(?:[:-]?\d\d(?:\.\d+)?)?   # a time, not a date
      (?:[Zz]|[+-]\d\d:\d\d)?(?!\d)
    | (?<![\d$€£.])1[5-9]\d{8}(?:\d{3})?(?:\.\d+)?(?!\d)                     # seconds since 1970
    | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b                             # a hash
    | (?<=/tmp)(?:\.[A-Za-z0-9]{6,12}|(?=[a-z_]{0,7}\d)[a-z0-9_]{8})\b       # a temporary name
    | (?<=/tmp/tmp)[a-z0-9_]{8}\b
    | (?<=/pytest-)\d+ | (?<=/proc/)\d+
    | (?<=[a-z]s/)\d+(?![\w.-])                                              # /orders/17
    | (?<=[\s(]\#)[A-Za-z]?\d+\b
    | (?<=[A-Za-z]{2}[-_])\d{4,}(?![\w.-]*\d)\b                              # ORD-1001
    """,
    re.VERBOSE,
)
# A plural after the number makes it an amount: "order 500 units".
_AFTER_NOUN = re.compile(
    rf"((?:\b(?:{_NUMBERED}|kill(?: -\w+)?) |(?:\b|_)p?id\"? ?[=:] ?)['\"]?)"
    r"(?:[a-z]{1,4}[-_]?)?\d+\b(?![.,]\d|%| [a-z]{3,}s\b)",
    re.IGNORECASE,
)
_AFTER_NOUN_HINT = re.compile(r"[ =:]['\"]?(?:[a-z]{1,4}[-_]?)?\d", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_ID_NAME = re.compile(
    rf"(?:^|[_.-])(?i:p?ids?|uuid|guid|nonce|timestamp|(?:{_NUMBERED})(?:_?(?:number|no))?"
    r"|idempotency_?key)$|[a-z](?:Id|ID)s?$"
)
_ID_VALUE = re.compile(r"(?=.*\d)[\w#:+-]{1,64}|[A-Z]{6,12}|\d+\.\d+")


def mask_text(text: str) -> str:
    head = text[:_REACH]
    if not _DIGIT.search(head) and "/tmp" not in head:
        return text
    head = _PATTERNS.sub(ID, head)
    if _AFTER_NOUN_HINT.search(head):
        head = _AFTER_NOUN.sub(rf"\1{ID}", head)
    return head + text[_REACH:]


def is_id(name: str, value: str) -> bool:
    """Whether an argument of this name and value picks out one of many like things."""
    return len(value) <= 64 and bool(_ID_NAME.search(name) and _ID_VALUE.fullmatch(value))


# What is longer is mostly a file's content, and is compared as it is written.
_SHELL_BYTES = 3000
_SQL_CHARACTERS = 8000
_MASKED_LEAVES = 200
_MOST_HEREDOCS = 8
_DEEPEST = 40
_LONG_DELIMITER = re.compile(rb"<<-?\s*(?:\S{64}|['\"][^'\"\n]{64})")
_WHOLE = {"string", "raw_string", "concatenation", "heredoc_body", "expansion", "simple_expansion"}
_SEQUENCES = {"program", "compound_statement", "do_group", "subshell"}
_WRAPPERS = {"sudo", "env", "time", "nohup", "nice", "timeout", "exec"}
_WRAPPER_OPTION = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?", re.DOTALL)
_NEEDLESS_QUOTES = re.compile(r"""(['"])([\w./:=@%+,-]+)\1|"([^"'$`\\]*)\"""")
# Programs that take clustered one-letter flags, with the letters that take a value.
_TAKES_VALUE = {
    "apt": "ot", "apt-get": "ot", "cat": "", "chmod": "", "chown": "", "cp": "St",
    "curl": "AbcCdDeEFHKmoruTUwxX", "cut": "bcdf", "df": "Btx", "diff": "CILUxX",
    "docker": "efHlmpuvw", "du": "BdtX", "git": "bBcCFmnoSX", "grep": "ABCdDefm", "gzip": "S",
    "head": "cn", "kill": "ns", "kubectl": "cflnop", "ln": "St", "ls": "ITw", "mkdir": "m",
    "mv": "St", "npm": "w", "pip": "cefirt", "pip3": "cefirt", "ps": "CgoOpu", "pytest": "ckmnoprW",
    "rg": "ABCefgmtT", "rm": "", "rmdir": "", "rsync": "Bef", "scp": "cFiloP", "sed": "ef",
    "sort": "koStT", "tail": "cn", "tar": "CfTX", "touch": "drt", "uniq": "fsw", "unzip": "dPx",
    "wc": "", "wget": "aioOPtTU",
}  # fmt: skip
# What follows a flag changes its meaning here, or belongs to another program.
_ORDERED = re.compile(
    r"find|test|\[|echo|printf|ffmpeg|convert|magick|ssh|xargs|iptables|(?:ba|z)?sh|python[\d.]*"
    r"|node|ruby|perl|java|g?cc|g\+\+|clang\+*|ld"
)
_SAME_AS = {
    "rm": {"--force": "-f", "--recursive": "-r", "-R": "-r"},
    "cp": {"--force": "-f", "--recursive": "-r", "-R": "-r"},
    "git": {"--force": "-f", "--message": "-m"},
    "apt-get": {"--yes": "-y"},
    "kubectl": {"--namespace": "-n"},
    "mkdir": {"--parents": "-p"},
}
_IGNORES_FINAL_SLASH = {"rm", "ls", "cd", "mkdir", "rmdir", "du"}
_CLUSTER = re.compile(r"-[A-Za-z]\S*")
_SQL_WORD = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|$)|'(?:[^']|'')*'|"[^"]*"|`[^`]*`|\d+\.\d+|\w+|[<>!]=|<>|\S""",
    re.DOTALL,
)
_FLAG = re.compile(r"-[A-Za-z]+")


def spell_script(script: str, language: Language) -> str:
    if language == "sql":
        return _spell_sql(script)
    script = script.strip()
    return _spell_shell(script) if len(script) <= _SHELL_BYTES else script


def spell_text(text: str, language: Language) -> str:
    """With its ids masked."""
    if language == "shell":
        return mask_text(spell_script(text, language))
    if language == "sql":
        return mask_text(_spell_sql(text.rstrip().removesuffix(".")))
    if language == "json":
        try:
            return spell_leaves(flatten(json.loads(text)), masked=True)
        except (ValueError, RecursionError):
            pass
    # A flag keeps its case even inside a sentence.
    words = (word if _FLAG.match(word) else word.casefold() for word in visible_text(text).split())
    return mask_text(re.sub(r"(?<=[^\s.])[.。]$", "", " ".join(words)))


def spell_leaves(leaves: list[Leaf], *, masked: bool) -> str:
    rows = []
    for position, (name, place, kind, value) in enumerate(leaves):
        if masked and position < _MASKED_LEAVES:
            if is_id(name, value):
                kind, value = "id", ID
            elif kind == "text":
                value = mask_text(value)
        rows.append(f"{place}\x1d{kind}\x1d{value}")
    return "\x1e".join(rows)


def _spell_sql(text: str) -> str:
    words = [
        word if word[0] in "'\"" else word.lower().strip("`") or word
        for word in _SQL_WORD.findall(text[:_SQL_CHARACTERS])
        if not word.startswith(("--", "/*"))
    ]
    while words and words[-1] == ";":
        words.pop()
    return " ".join(words) + text[_SQL_CHARACTERS:]


@lru_cache(maxsize=256)
def _spell_shell(text: str) -> str:
    source = text.encode("utf-8", "replace")
    overflows = source.count(b"<<") > _MOST_HEREDOCS or _LONG_DELIMITER.search(source)
    if len(source) > _SHELL_BYTES or overflows:
        return text
    root = parse(text)
    return text if root.has_error else _spell_node(text, root, 0)


def _spell_node(text: str, node: "Node", depth: int) -> str:
    kind = node.type
    if kind in _WHOLE or not node.child_count or depth > _DEEPEST:
        word = text[node.start_byte : node.end_byte]
        quoted = word.startswith(("'", '"')) and _NEEDLESS_QUOTES.fullmatch(word)
        return (quoted[2] or f"'{quoted[3]}'") if quoted else word
    parts, start = [], None
    for child in node.children:
        name = child.type
        if name == "word" and depth < _DEEPEST:
            parts.append(text[child.start_byte : child.end_byte])
        elif name != "comment":
            start = len(parts) if name == "command_name" and start is None else start
            parts.append(_spell_node(text, child, depth + 1))
    if kind == "command" and start is not None:
        parts[start:] = _spell_command(parts[start:])
    elif kind in _SEQUENCES:
        return " ; ".join([part for part in parts if part != ";"])
    return ("" if kind == "variable_assignment" else " ").join(parts)


def _spell_command(words: list[str]) -> list[str]:
    """Its flags in order of their names, and then its operands."""
    start = 0
    while start + 1 < len(words) and (
        words[start] in _WRAPPERS or (start and _WRAPPER_OPTION.fullmatch(words[start]))
    ):
        start += 1
    name, rest = words[start], words[start + 1 :]
    program = name.rpartition("/")[2] if "bin/" in name else name
    if _ORDERED.fullmatch(program) or (program == "docker" and {"run", "exec"} & set(rest[:2])):
        return words
    flags: list[tuple[str, str]] = []
    operands: list[str] = []
    valued = _TAKES_VALUE.get(program)
    same_as = _SAME_AS.get(program, {})
    waiting = False
    for position, word in enumerate(rest):
        if word == "--":
            operands += rest[position:]
            break
        if not word.startswith("-") or word == "-":
            if waiting:
                flags[-1] = (flags[-1][0], word)
            elif program in _IGNORES_FINAL_SLASH:
                operands.append(word.rstrip("/") or word)
            else:
                operands.append(word)
            waiting = False
        elif valued is not None and _CLUSTER.fullmatch(word):
            for end, letter in enumerate(word[1:], 2):
                value = word[end:] if letter in valued else ""
                flags.append((same_as.get(f"-{letter}", f"-{letter}"), value))
                waiting = letter in valued and not value
                if letter in valued:
                    break
        else:
            # An unknown flag keeps the next word: two spellings may then stay apart, but
            # `--from a --to b` is never taken for `--to a --from b`.
            name, equals, value = word.partition("=")
            flags.append((same_as.get(name, name), value))
            waiting = not (equals or SWITCH.fullmatch(name) or name[1:].isdigit())
    flags.sort(key=lambda flag: flag[0])
    spelt = [f"{name}={value}" if value else name for name, value in flags]
    return [*words[: start + 1], *spelt, *operands]
