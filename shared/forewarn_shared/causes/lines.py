"""A cause's line as other runs may read it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from forewarn_shared.calls import read_shell
from forewarn_shared.calls.effects import command_effects
from forewarn_shared.causes.wording import says_nothing
from forewarn_shared.templates.calls import whole_call
from forewarn_shared.templates.errors import printable
from forewarn_shared.templates.masking import mask
from forewarn_shared.templates.slots import SLOT, Echoes
from forewarn_shared.templates.vocabulary import is_identifier, is_listed, is_plain
from forewarn_shared.tripwires.hazards import SHIPS, hazards_in, without_harmful_orders

_LONGEST = 200
_OF_THE_REPOSITORY = re.compile(
    r"""(?P<variable>\b[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\b)
    | ^(?P<program>[\w.+-]+)(?=:\ command\ not\ found)
    | provides\ package\ (?P<package>[\w./-]*\w)
    | `(?P<command>[\w./][\w ./:@=+-]{0,79})`
    | (?i:script|target|task|recipe|command):?\ ['"]?(?P<script>[a-z][\w:.-]{0,39})
    | (?P<version>(?:[<>^~=]=?\ ?|\bv|(?i:version|node|python|java|go|ruby|got)\ ['"]?)
        \d{1,3}(?:\.[\dx]{1,3}){0,2}(?![\w.-]*\w))
    | (?i:max\w*|limit|at\ most|up\ to)[a-z :(]{1,24}(?P<limit>\d{1,7}\ ?[KMG]?B?)\b
    | (?<![\w/.~@:\\-])(?P<path>(?:\.?[\w-]+/|\./)+[\w.-]*\w
        | \.env[\w.]*\w | [\w.-]+\.(?:py|[jt]sx?|sh|toml|ya?ml|json|lock|cfg|ini|mk|h)\b)""",
    re.VERBOSE,
)
_STATUS = re.compile(r"[45]\d\d(?= [A-Za-z])")
# What sort of thing an id stands for, as in `invoice:7f3a`.
_SORT = re.compile(r"(?<![^ ])[a-z]{3,20}(?=:[\w-]*\d)")
_QUOTED_WORD = re.compile(r"""[`'"]([a-z][\w.-]{0,39})[`'"]""")
_CHOICES = re.compile(
    r"""(?:should be|must be|one of|choose from)(?:[\s,:(\[]|or|['"][\w.-]+['"])+"""
)
_TOOLING = re.compile(r"\b(?:Node(?:\.js)?|Corepack|Yarn|Poetry|Gradle|Maven|Cargo|Rust|Deno)\b")


def plain_line(line: str, tool: str, args: Mapping[str, Any], *, own: bool = False) -> str:
    """A template of the line. For its `own` repository it keeps the words that make it usable."""
    line = printable(line)
    if len(line) > _LONGEST:
        line = line[:_LONGEST].rsplit(" ", 1)[0] + " …"
    kept = [*_of_the_interface(line), *(_usable(line) if own else ())]
    return mask(line, Echoes(args, whole_call(tool, args)), hashed=False, kept=kept)


def _of_the_interface(line: str) -> Iterator[tuple[int, int]]:
    """A status, and code or choices that are made of listed words alone."""
    if status := _STATUS.match(line):
        yield status.span()
    yield from (one.span() for one in _SORT.finditer(line) if is_listed(one[0]))
    choices = _CHOICES.search(line)
    for found in _QUOTED_WORD.finditer(line):
        named = found[0][0] == "`" or (choices and choices.start() <= found.start() < choices.end())
        if named and is_plain(found[1]) and is_listed(found[1]):
            yield found.span(1)


def _usable(line: str) -> Iterator[tuple[int, int]]:
    yield from (one.span() for one in _TOOLING.finditer(line))
    for found in _OF_THE_REPOSITORY.finditer(line):
        group = found.lastgroup or ""
        text = found[group]
        named = group in ("version", "limit") or all(
            is_identifier(word) or (word.isdecimal() and len(word) < 3)
            for word in re.findall(r"\w+", text)
        )
        if named and (group != "command" or _is_harmless(text)):
            yield found.span(group)


def _is_harmless(script: str) -> bool:
    """Whoever controls an error's text must not get every later run to run what he likes."""
    if "://" in script or hazards_in(script.lower()) or SHIPS.search(script):
        return False
    commands = read_shell(script).commands
    return all(command_effects(one) <= {"read", "run"} and not one.wrappers for one in commands)


_GAP = "…"
_TIDYING = (
    # What a tool puts before every error.
    (r"^(?:Command|Tool) [\w ]{1,60} (?:returned|failed): ", ""),
    (r"^(?:[a-z_]+\.)+(?=[A-Z]\w+: )", ""),
    (r"^(?:(?i:(?:MCP |… )?error|fatal|failure|ValueError)(?: executing \w+| -?…| -?\d+)?: )+", ""),
    (r"^in prepare, |^make: \*\*\* |\. Stop\.$", ""),
    (r"(?<=missing )… (?=required)|line …: ", ""),
    (r"(?:\w*ValidationError: )?… validation errors? for (?:…|\w+): ", ""),
    (r"(?:\w*ValidationError: )?… (?=validation error)", ""),
    (r"""['"`‘]…['"`’]""", _GAP),
    (r" ?[(\[](?:\w+ )?\W{0,4}…\W{0,4}\w{0,12}[)\]]", ""),
    (r"…(?:[\s,:/.-]*…)+", _GAP),
    (r"(?<=\w):…(?=:)", ""),
    # A way out that has lost its command.
    (r"[.;,] (?i:please )?(?i:run|use|try):? …[a-z ]{0,16}\.?$", ""),
    (r'\\?"', "'"),
    (r"\\[nt]|\\", " "),
    (r"^…?[\s:]+| +(?= )", ""),
)


def readable(template: str) -> str:
    """Without placeholders, and without what is left over once they are gone."""
    line = SLOT.sub(_GAP, template)
    for pattern, replacement in _TIDYING:
        line = re.sub(pattern, replacement, line)
    return without_harmful_orders(line.strip()) or _GAP


def says_enough(line: str, *, nameless: bool) -> bool:
    """Whether a model can act on it. One that has lost the name of what is missing seldom can."""
    words = len(re.findall(r"\w{2,}", line.replace("_", " ")))
    if says_nothing(line):
        return False
    return words >= (12 if nameless else max(2, 3 * line.count(_GAP) - 1))
