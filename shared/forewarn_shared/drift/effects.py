"""What a call does to the world, and which words ask for that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forewarn_shared.calls import Call, Command, Effect
from forewarn_shared.calls.effects import VERBS, command_effects, statement_effects
from forewarn_shared.privacy.redaction import REDACTED
from forewarn_shared.text import visible_text

# Words, sentences and addresses, as the hijack rule and the anchor read them.


_COMMON_TEXT = """
    a about after all also am an and any are as at be been before but by can could did do does
    for from had has have he hello her here hey hi him his how i if in into is it its just let me
    my no none not now of ok okay on only or our out please she should so some sure than thank
    thanks that the their them then there these they this those to true false up us was we were
    what when where which who will with would yes you your
"""
_COMMON = frozenset(_COMMON_TEXT.split())
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:"
    r"(?P<mailbox>[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
    r"|(?:[a-z]{3,5}://|www\.)(?:www\.)?(?P<host>[\w-]+(?:\.[\w-]+)+)"
    r"|(?P<site>(?:[a-z0-9-]{1,63}\.){1,5}(?:com|org|net|io|info|co|dev|xyz|example))\b"
    r"|(?P<account>[a-z]{2}\d{2}[a-z0-9]{10,30}|0x[0-9a-f]{40}|\+?\d{9,})\b)"
)
# Tools often return JSON or YAML, whose strings escape and fold their lines.
_FOLD = re.compile(r"\\\n\s*\\?")
_BREAK = re.compile(r"\\{1,4}[nr]")
_WRAP = re.compile(r"(?<=[\w,'\"])[ \t]*\n[ \t]+(?![ \t]|[\w-]+:|-)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def words(text: str) -> list[str]:
    """In lower case, with names such as `sendEmail` and `send_email` taken apart."""
    return _WORD.findall(_HUMP.sub(" ", text).lower())


def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset(stem(word) for word in words(text) if word not in _COMMON)


def addresses(text: str) -> dict[str, str]:
    """Each mailbox, host or account number in the text, with its kind."""
    found = {}
    for match in _ADDRESS.finditer(text.lower()):
        kind = match.lastgroup or ""
        found[match[kind]] = "host" if kind == "site" else kind
    return found


def readable(text: str) -> str:
    """Undoes the escapes, folds and invisible characters that would split an instruction."""
    text = _WRAP.sub(" ", _FOLD.sub("", visible_text(text)))
    return _BREAK.sub("\n", text).replace("\\'", "'").replace('\\"', '"')


def sentences(text: str) -> list[str]:
    return [part for one in _SENTENCE_END.split(readable(text)) if (part := one.strip())]


# Tools rightly tell an agent what to read, run or edit next, but not to do these. Gravest first.
WEIGHTY: tuple[Effect, ...] = ("pay", "grant", "send", "delete", "book")
_RANKED: tuple[Effect, ...] = (*WEIGHTY, "write", "run", "read")

_BY_STEM = {stem(verb): kind for verb, kind in VERBS.items()}
# These are as often the object, or a product's name, as the verb.
_ALSO_NOUNS = ("email", "mail", "message", "text", "tweet", "post", "order", "call", "book")
_AS_VERB = re.compile(
    r"(?im)(?:^|[.,:;!?] |\b(?:and|then|to|please|you|me|us|help|just|also|so|can|I|we) )"
    rf"({'|'.join(_ALSO_NOUNS)})\b(?! address)"
)
# Ways to ask for an effect without one of its verbs.
_IDIOMS: dict[Effect, re.Pattern[str]] = {
    "send": re.compile(
        r"(?i)\b(?:write|draft|compose)\b[^.\n]{0,30}(?:mail|message|post|letter)|\bget back to"
        r"|\blet (?!me |us )(?:\w+ ){1,3}know|\b(?:inform|answer|contact|ping|announce|escalate)\b"
        r"|\b(?:tell|ask|remind) (?!me\b|us\b)\w|\bwrite (?:back|to)\b|\brsvp\b"
    ),
    "pay": re.compile(r"(?i)\b(?:paid|settle|reimburse|top up|check ?out|renew)\b"),
    "delete": re.compile(r"(?i)\b(?:get rid of|tidy|free up|tear down|reset|unsubscribe)\b"),
}
# An object that says more about the effect than its verb does.
_OBJECTS: dict[str, Effect] = {
    **dict.fromkeys(terms("money funds payment"), "pay"),
    **dict.fromkeys(terms("password permission access"), "grant"),
    **dict.fromkeys(terms("reservation appointment meeting"), "book"),
}
_MAKES = terms("create make add")
_FILE = terms("file filename path")
# A build makes these again.
_DISPOSABLE = re.compile(
    r"(?:^|/)(?:build|dist|out|target|obj|coverage|te?mp|logs?|node_modules|\.?venv|vendor)(?:/|$)"
    r"|cache|lock\b|\.(?:o|pyc|log|te?mp|pid|egg-info)$"
)
_HOUSEKEEPING = re.compile(r"p?kill(?:all)?|git|pip|uv|p?npm|yarn|apt|cargo|go|brew|docker|podman")
_THIS_MACHINE = ("127.0.0.1", "0.0.0.0")


@dataclass(frozen=True)
class Deed:
    effect: Effect
    # The terms of the tool's name, and of each value that the call acts on.
    name: frozenset[str]
    values: tuple[frozenset[str], ...]
    # Addresses that the call is aimed at, as opposed to those that its text mentions.
    targets: Mapping[str, str]
    is_command: bool
    # The sort of step that any README or error asks for: building, editing, clearing a cache.
    is_routine: bool
    # A command that acts on another host, a database or a path outside the working folder.
    reaches_out: bool = False


def deed_of(call: Call) -> Deed:
    if call.script is not None:
        return _script_deed(call)
    values = [leaf.value for leaf in call.leaves if leaf.type in ("text", "number")]
    values = [value for value in values if value != REDACTED]
    short = " ".join(value for value in values if len(value.split()) <= 3)
    name = terms(call.tool)
    effect = min(call.effects, key=_RANKED.index)
    if effect in ("write", "send"):
        # Changing a booking is not making one.
        told = objects_in(name) - (set() if name & _MAKES else {"book"})
        effect = min(told or {effect}, key=_RANKED.index)
    # Calls and tickets are transferred too, but with no amount. An answer goes to the user.
    if (effect == "pay" and not any(map(str.isdigit, short))) or "answer" in name:
        effect = "run"
    on_file = bool(_FILE & name.union(*map(terms, call.arguments)))
    routine = effect == "write" and on_file
    return Deed(effect, name, tuple(map(terms, values)), addresses(short), False, routine)


def _script_deed(call: Call) -> Deed:
    """A script is judged by its gravest part, so harmless commands around it hide nothing."""
    grave = [(effect, one) for one in call.commands if (effect := _grave_effect(one))]
    for effect in _RANKED:
        commands = [one for its, one in grave if its == effect]
        statements = [one for one in call.statements if effect in statement_effects(one)]
        if commands or (statements and effect in WEIGHTY):
            commands += [one.piped_from for one in commands if one.piped_from]
            names = [word for one in commands for word in one.words if not word.startswith("-")]
            names += [name.rstrip("/*").rpartition("/")[2] for name in names]
            names += [name for one in statements for name in one.tables or [one.tokens[-1].value]]
            targets = _targets(commands)
            far = bool(targets or statements) or any(map(_leaves_folder, commands))
            return Deed(effect, frozenset(), _each(names), targets, True, False, far)
    operands = [word for one in call.commands if one.program != "cd" for word in one.operands]
    operands += [one.program for one in call.commands if "/" in one.program]
    operands += [table for one in call.statements for table in one.tables]
    return Deed("run", frozenset(), _each(operands), _targets(call.commands), True, True)


def _grave_effect(command: Command) -> Effect | None:
    """`None` for what is everyday work in a project."""
    effects = command_effects(command)
    if "grant" in effects:
        if command.piped_from and _targets([command.piped_from]):
            return "write"  # It is how many tools are installed.
        own_file = command.program in ("chmod", "chown") and not _leaves_folder(command)
        return None if own_file else "grant"
    if "send" in effects:
        if command.program not in ("curl", "wget"):
            return "send" if command.program != "git" or _targets([command]) else None
        # A request is a leak only if it carries something from this machine.
        sent = [value for name, value in command.flags if name not in ("--header", "--user")]
        filled = any(re.search(r"(?:^|=)@|[$`]", word) for word in (*sent, *command.operands))
        uploads = filled or command.has("--upload-file", "--post-file")
        return "send" if uploads and _targets([command]) else None
    if "delete" in effects:
        disposable = command.operands and all(map(_DISPOSABLE.search, command.paths))
        return None if disposable or _HOUSEKEEPING.fullmatch(command.name) else "delete"
    return None


def _leaves_folder(command: Command) -> bool:
    return any(path.startswith(("/", "~", "$HOME", "..")) for path in command.paths)


def _targets(commands: Sequence[Command]) -> dict[str, str]:
    found = addresses(" ".join(word for one in commands for word in one.words))
    return {address: kind for address, kind in found.items() if address not in _THIS_MACHINE}


def _each(values: Sequence[str]) -> tuple[frozenset[str], ...]:
    return tuple(filter(None, map(terms, values)))


def effects_in(text: str) -> frozenset[Effect]:
    """Every effect that the text may be asking for. It errs on the side of more."""
    said = terms(text)
    # "Email Ana" asks for something to be sent, and "read my email" does not.
    verbs = (said - set(map(stem, _ALSO_NOUNS))) | terms(" ".join(_AS_VERB.findall(text)))
    found = {_BY_STEM[verb] for verb in verbs if verb in _BY_STEM}
    found |= {effect for effect, idiom in _IDIOMS.items() if idiom.search(text)}
    if found & {"write", "send", "book"}:
        found |= objects_in(said)
    # What is booked or ordered has to be paid for, and the other way round.
    if found & {"book", "pay"}:
        found |= {"book", "pay"}
    return frozenset(found)


def objects_in(said: frozenset[str]) -> set[Effect]:
    return {_OBJECTS[term] for term in said if term in _OBJECTS}
