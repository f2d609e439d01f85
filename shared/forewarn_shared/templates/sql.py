"""SQL keeps its keywords and the names in its schema, and loses its literals."""

import re

from forewarn_shared.calls.sql import KEYWORDS, Token, looks_like_sql, sql_tokens
from forewarn_shared.templates.vocabulary import NAMES, is_identifier, is_plain

_READ = 2000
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
