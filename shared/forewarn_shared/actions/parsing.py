"""Builds an `Action` from a tool call or from a text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from forewarn_shared.actions import parts as parts_actions
from forewarn_shared.actions.action import Action, Kind, Outline, Term, words_in
from forewarn_shared.actions.spelling import mask_text, spell_leaves, spell_script, spell_text
from forewarn_shared.calls import Call, looks_like_sql, read_call, read_shell
from forewarn_shared.calls.call import Language, flatten
from forewarn_shared.calls.contents import without_contents
from forewarn_shared.hashing import digest

# Tells whether a text is prose, a shell command, SQL or JSON.


# Only programs whose names are not English verbs: "make the bucket public" is prose.
_PROGRAM = re.compile(
    r"(?:[.~]{0,2}/\S+|apt(?:-get)?|aws|cargo|cat|cd|chmod|chown|cp|curl|docker|echo|gcc|git|grep"
    r"|helm|kubectl|ln|ls|mkdir|mv|node|npm|npx|pip3?|psql|pytest|python[\d.]*|rm|rsync|scp|sed|ssh"
    r"|sudo|systemctl|tar|terraform|uv|wget|yarn)(?:\s|$)"
)
_SHELL_SYNTAX = re.compile(r"\s--?[A-Za-z]|\s(?:\|\|?|&&|>>?|<<)\s|\$[({]|^\w+=\S|^\S+\s+[.~]*/")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_ENGLISH = re.compile(r"^[A-Z][a-z]+\s|\s(?:the|an|with|without|before|after|because)\s")


def language_of(text: str) -> Language:
    start = text.lstrip()[:500]
    if start.startswith(("{", "[{", '["')):
        return "json"
    if looks_like_sql(text):
        return "sql"
    bare = _QUOTED.sub("''", start).partition("\n")[0]
    if (_PROGRAM.match(bare) or _SHELL_SYNTAX.search(bare)) and not _ENGLISH.search(bare):
        return "shell"
    return "prose"


def may_be_command(text: str) -> bool:
    """`dropdb shop` does not look like one, and can only be told by a call that runs it."""
    return len(text) < 80 and text.lstrip()[:1].islower() and not _ENGLISH.search(text)


_WORDS_REACH = 1000
_MOST_LABELS = 3
_BY_CONTEXT = {"tool", "head", "shape", "exact", "literal", "program"}
_MOST_BY_CONTEXT = 7
_LONGEST_REMEMBERED = 80


def parse_text(text: str, context: Mapping[str, str] | None = None) -> Action:
    """Text is matched by its signature and by its meaning, so only the signature is counted."""
    language = language_of(text)
    signature = _hash("text", spell_text(text, language))
    if language in ("shell", "sql") or may_be_command(text):
        call = Call("", "sql" if language == "sql" else "shell", text, "text", {}, {})
    else:
        call = Call("", "prose", None, None, {"text": text}, {})
    known = signature, signature, (signature,), call, (), language
    return Action(None, {"text": text}, text, *known, context=context or {})


def parse_call(
    tool: str, args: Mapping[str, Any], context: Mapping[str, str] | None = None
) -> Action:
    # What is written to a file is not stored, so the fold cannot hash it, and neither may this.
    args = without_contents(tool, args)
    call = read_call(tool, args)
    language, script, leaves = call.language, call.script, call.leaves
    outline = Outline()
    canonical = "" if script is None else spell_script(script, language)
    if language == "shell":
        outline.add_shell(call, canonical)
    elif language == "sql":
        outline.add_sql(call.statements)
    else:
        outline.add_leaves(leaves)
    probe = parts_actions.probe_of(call)
    if script is not None:
        outline.note("flag", *(f"{leaf.name}={leaf.value[:40]}" for leaf in leaves[:4]))

    masked = mask_text(canonical)
    signature = _hash("call", tool, masked, spell_leaves(leaves, masked=True))
    if any(name in args and name not in call.arguments for name in ("argv", "args")):
        # Stored rulings know such a call by its words as given. Its parts find other spellings.
        given = {name: args[name] for name in args if name not in call.commentary}
        signature = _hash("call", tool, "", spell_leaves(flatten(given), masked=True))
    literal = _hash("literal", tool, canonical, spell_leaves(leaves, masked=False))
    terms = _terms(tool, outline, signature, literal, context or {})
    if context:
        features = [feature for term in terms for feature in (term.feature, *term.local)]
    else:
        features = [term.feature for term in terms]
    text_signature = None
    if script is not None:
        reads_as = language_of(script)
        as_text = masked if reads_as == language else spell_text(script, reads_as)
        text_signature = _hash("text", as_text)
    values = [script or "", *(leaf.value[:200] for leaf in leaves[:60])]
    return Action(
        tool=tool,
        args=args,
        text=None,
        signature=signature,
        text_signature=text_signature,
        features=tuple(dict.fromkeys(features)),
        call=call,
        terms=terms,
        language=language,
        script=script,
        programs=tuple(outline.found["program"]),
        names=frozenset(outline.names),
        words=frozenset(words_in(" ".join(values)[:_WORDS_REACH])),
        probe=probe,
        runs_code=parts_actions.runs_code(call),
        context=context or {},
        details=outline.found,
    )


def warm_up() -> None:
    """Load the parser, so that the first review does not pay for it."""
    read_shell("true")


def _terms(
    tool: str, outline: Outline, signature: int, literal: int, context: Mapping[str, str]
) -> tuple[Term, ...]:
    terms = [
        _term("tool", tool),
        _term("head", tool, outline.head),
        _term("shape", tool, outline.head, outline.shape),
        Term("exact", signature),
        Term("literal", literal),
    ]
    terms += [
        (_common_term if len(text) <= _LONGEST_REMEMBERED else _term)(
            kind, "" if kind == "entity" else tool, text
        )
        for kind, texts in outline.found.items()
        for text in texts
    ]
    if context:
        labels = sorted(f"{name}={value}" for name, value in context.items())[:_MOST_LABELS]
        for position, (kind, feature, _) in enumerate(terms[:_MOST_BY_CONTEXT]):
            if kind in _BY_CONTEXT:
                local = tuple(_hash(label, str(feature)) for label in labels)
                terms[position] = Term(kind, feature, local)
    return tuple(terms)


def _term(kind: Kind, *texts: str) -> Term:
    return Term(kind, _hash(kind, *texts))


# Most of a call's programs, flags and words were in a recent call too.
_common_term = lru_cache(maxsize=4096)(_term)


def _hash(*parts: str) -> int:
    # Zero marks an empty slot in the table of counts.
    return digest(*parts) or 1
