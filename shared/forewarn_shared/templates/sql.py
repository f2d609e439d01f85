"""SQL keeps its keywords and the names in its schema, and loses its literals."""

import re

from forewarn_shared.templates.vocabulary import MARKS, NAMES, is_identifier, is_plain

_STATEMENT = re.compile(
    r"\s*+\(?(?:select\s.*?(?:\sfrom\s|[(@*]|$)|with\s+(?:recursive\s+)?\w+\s*(?:as\s*)?\("
    r"|(?:insert|replace|merge)\s+(?:\w+\s+){0,2}into\s|update\s+\S+\s+(?:\w+\s+){0,2}set\s|delete\s+from\s"
    r"|(?:create|alter|drop|truncate)\s+(?:\w+\s+){0,2}(?:table|index|view|database|schema|user|role)\s"
    r"|show\s+(?:full\s+)?(?:tables|columns|databases|create|index)|(?:desc|describe|use)\s+\S+\s*$"
    r"|explain\s+(?:\w+\s+){0,2}select\s|pragma\s|(?:grant|revoke)\s.*\son\s)",
    re.IGNORECASE | re.DOTALL,
)
_TOKEN = re.compile(
    r"(?P<comment>--[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)|```.*)"
    r"|(?P<literal>'(?>(?:[^'\\]|\\.|'')*)'?|\$(?P<tag>\w*)\$.*?(?:\$(?P=tag)\$|\Z))"
    r"""|(?P<quoted>"[^"]*+"?|`[^`]*+`?)"""
    rf"|(?P<word>[\w{MARKS}]+(?:[.@-][\w{MARKS}]+)*)|(?P<sign>\S)",
    re.DOTALL,
)
_KEYWORD = re.compile(
    r"select|from|where|and|or|not|in|is|null|like|ilike|between|as|on|join|left|right|inner|outer"
    r"|full|cross|group|order|by|having|limit|offset|asc|desc|distinct|union|all|any|intersect"
    r"|except|case|when|then|else|end|insert|into|values|update|set|delete|create|alter|drop|add"
    r"|table|column|index|view|if|exists|with|true|false|default|primary|key|unique|references"
    r"|show|tables|describe|returning|using|interval|over|partition|current_\w+|truncate|cascade"
)
_BEFORE_TABLE = ("from", "join", "into", "update", "table")
_BEFORE_VALUE = ("=", "<", ">", "like", "ilike", "between", "then", "else", "user", "role", "to")
_LIST = re.compile(r"(<(?:value|n)>)(?:, ?<(?:value|n)>)+")


def is_sql(text: str) -> bool:
    return bool(_STATEMENT.match(text[:2000]))


def sql_template(statement: str) -> str:
    shown: list[str] = []
    previous, done, bare, listing = "", 0, 0, False
    for token in _TOKEN.finditer(statement):
        kind, text = token.lastgroup, token[0]
        lower = text.lower()
        following = statement[token.end() : token.end() + 1]
        keyword = kind == "word" and _KEYWORD.fullmatch(lower)
        bare = bare + 1 if kind == "word" and not keyword else 0
        if keyword:
            listing = lower in ("values", "in") or (listing and lower in ("null", "true", "false"))
        if kind == "comment":
            continue
        # Quotes are often forgotten, so a bare word counts as a value where one is expected.
        is_value = previous in _BEFORE_VALUE or listing
        if kind == "literal":
            text = "<value>"
        elif kind == "quoted":
            name = text.strip('"`')
            certain = previous in (*_BEFORE_TABLE, ".") or following == "." or text[0] == "`"
            fits = is_identifier(name) if certain else is_plain(name) and name.lower() not in NAMES
            text = text if fits and not is_value else "<value>"
        elif kind == "word" and not keyword:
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
        shown.append(" " + text if shown and token.start() > done else text)
        previous, done = lower, token.end()
    return _LIST.sub(r"\1", "".join(shown))
