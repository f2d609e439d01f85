"""Reads SQL by its tokens, which works for every dialect and for statements that are wrong."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, cast

TokenKind = Literal["comment", "literal", "quoted", "number", "keyword", "name", "sign"]

# An unclosed quote or comment runs to the end.
_TOKENS = r"""(?P<comment>--[^\n]*|(?<!\S)\#(?![>-])[^\n;]*|/\*.*?(?:\*/|\Z))
    | (?P<literal>'(?>(?:%s|'')*)'?|\$(?P<tag>[A-Za-z_]{0,40})\$.*?(?:\$(?P=tag)\$|\Z))
    | (?P<quoted>"[^"]*+"?|`[^`]*+`?|\[[A-Za-z_][\w ]{0,100}\])
    | (?P<number>\d+(?:\.\d+)?(?!\w)) | (?P<name>\w+) | (?P<sign>[<>!]=|<>|\S)"""
_STANDARD = re.compile(_TOKENS % "[^']", re.DOTALL | re.VERBOSE)
_WITH_BACKSLASHES = re.compile(_TOKENS % r"[^'\\]|\\.", re.DOTALL | re.VERBOSE)
_LEADING_COMMENTS = re.compile(r"(?>(?:\s+|--[^\n]*\n|/\*.*?\*/)*)", re.DOTALL)
_STATEMENT = re.compile(
    r"""(?:(?:begin|start\stransaction|begin\stransaction|use\s\w+|set\s[^;]{1,100})\s?;\s?)*
    (?:\(\s*)?(?:
      select\s(?!(?:the|an?|all\sthe)\s(?!from\s)).{0,2000}?\bfrom\s+(?!the\s)\S
    | select\s+(?:\d|\w+\(|@@)
    | with\s+(?:recursive\s+)?\w+\s?(?:\([\w, ]*\)\s?)?\bas\s*\(
    | (?:insert\s+(?:or\s+\w+\s+|ignore\s)?|replace\s|merge\s)into\s+(?!the\s)
    | update\s+\S+\s+(?:(?:as\s)?\w{1,3}\s)?set\s | delete\s+from\s+(?!the\s)
    | (?:create|alter|drop|truncate)\s+(?:unique\s|or\sreplace\s|temp(?:orary)?\s|materialized\s)?
      (?:table|index|view|database|schema)\s
    | (?-i:(?:CREATE|ALTER|DROP)\s(?:OR\sREPLACE\s)?[A-Z]{4,}\s|TRUNCATE\s|VACUUM\b)
    | (?:create|alter|drop)\s(?:user|role|function|trigger|extension|sequence)\s[^;]{1,200};
    | truncate\s[\w.`"]+\s?(?:;|$|cascade)
    | (?:grant|revoke)\s(?:all|select|insert|update|delete|usage|create|execute|connect)\b
      [^;]{0,200}?\bon\s(?!the\s)[^;]{1,200}?\s(?:to|from)\s
    | (?-i:(?:GRANT|REVOKE)\s[^;]{1,200}?\s(?:TO|FROM)\s)
    | show\s+(?:full\s)?(?:tables|columns|databases|create|grants)\b
    | (?:desc|describe)\s+[\w.`]+\s*(?:;\s*)?$
    | pragma\s+\w | explain\s+(?:analyze|select)\s
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_KEYWORDS = """add all alter and any as asc begin between by cascade case column columns commit
    create cross database default delete desc describe distinct drop else end except exists explain
    false from full grant group having if ilike in index inner insert intersect interval into is
    join lateral left like limit merge natural not null offset on only or order outer over partition
    pragma primary privileges recursive references returning revoke right rollback schema select set
    show table tables then to true truncate union unique update using values view when where with"""
KEYWORDS = frozenset(_KEYWORDS.split())
_BEFORE_TABLE = {"from", "join", "into", "update", "table", "describe", "truncate", "references"}
_WITHIN_TABLES = {"as", "if", "not", "exists", "only", "lateral"}
_VERBS = {"select", "insert", "update", "delete", "merge"}
# Their `FROM` is followed by a value.
_FUNCTIONS_WITH_FROM = {"extract", "substring", "trim", "overlay"}


class Token(NamedTuple):
    kind: TokenKind
    # As typed.
    text: str
    start: int
    end: int

    @property
    def value(self) -> str:
        """A name in lower case and without its quotes; a literal as typed."""
        if self.kind == "literal":
            return self.text
        return (self.text.strip('"`[]') if self.kind == "quoted" else self.text).lower()


class Statement(NamedTuple):
    # What it does, in lower case: `delete` for `WITH old AS (...) DELETE ...`.
    verb: str
    # The verbs of the statements inside it too.
    verbs: frozenset[str]
    # Without their schemas.
    tables: tuple[str, ...]
    # Each with its table, or with all the tables that it might belong to.
    columns: tuple[tuple[str, str], ...]
    # Keywords and functions, in order.
    keywords: tuple[str, ...]
    # Without comments. Their places are those in the text that was read.
    tokens: tuple[Token, ...]
    text: str
    malformed: bool
    # False if it may do more than it shows, as `EXECUTE` does.
    whole: bool


def looks_like_sql(text: str) -> bool:
    comments = _LEADING_COMMENTS.match(text)
    start = comments.end() if comments else 0
    return bool(_STATEMENT.match(" ".join(text[start : start + 8000].split())))


def sql_tokens(text: str) -> list[Token]:
    """Every token, comments and semicolons too."""
    tokens = list(_tokens(_STANDARD, text))
    # Dialects differ on `\'`, so take the reading in which every quote is closed.
    if "\\'" in text and _is_unclosed(tokens[-1]):
        return list(_tokens(_WITH_BACKSLASHES, text))
    return tokens


def read_sql(text: str) -> tuple[Statement, ...]:
    """Never raises, and takes time in proportion to the text."""
    groups: list[list[Token]] = [[]]
    # MySQL runs what is inside `/*! */`, and with `\'` dialects may disagree on where a `;` is.
    whole = "/*!" not in text
    tokens = sql_tokens(text)
    if "\\'" in text and not _is_unclosed((other := list(_tokens(_WITH_BACKSLASHES, text)))[-1]):
        whole &= [one for one in other if one.text == ";"] == [t for t in tokens if t.text == ";"]
    for token in tokens:
        if token.text == ";":
            groups.append([])
        elif token.kind != "comment":
            groups[-1].append(token)
    return tuple(_statement(text, group, whole) for group in groups if group)


def _tokens(pattern: re.Pattern[str], text: str) -> Iterator[Token]:
    for found in pattern.finditer(text):
        word = found[0]
        kind = "keyword" if word.lower() in KEYWORDS else cast(TokenKind, found.lastgroup)
        yield Token(kind, word, *found.span())


def _is_unclosed(token: Token) -> bool:
    return token.text[0] in "'\"`" and (len(token.text) < 2 or token.text[-1] != token.text[0])


def _statement(text: str, tokens: list[Token], whole: bool) -> Statement:
    words = [token.value for token in tokens]
    verb = next((word for word in words if word != "("), "")
    verbs, depth = set(), 0
    for before, token, word in zip(["", *words], tokens, words, strict=False):
        depth += (word == "(") - (word == ")")
        starts = before in ("(", ")", "analyze", "then")
        if starts and token.kind == "keyword" and word in _VERBS:
            verbs.add(word)
            verb = word if verb == "with" and not depth else verb
    keywords, tables, columns = _names(verb, tokens, words)
    return Statement(
        verb=verb,
        verbs=frozenset({verb, *verbs}),
        tables=tables,
        columns=columns,
        keywords=keywords,
        tokens=tuple(tokens),
        text=text[tokens[0].start : tokens[-1].end],
        malformed=bool(depth) or _is_unclosed(tokens[-1]),
        whole=whole and verb not in ("do", "exec", "execute", "prepare"),
    )


def _names(
    verb: str, tokens: Sequence[Token], words: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[tuple[str, str], ...]]:
    """The statement's keywords, tables and columns."""
    keywords: list[str] = []
    # Each table under its own name and under its aliases.
    tables: dict[str, str] = {}
    aliases: set[str] = set()
    mentions: list[tuple[str, str]] = []
    grants = verb in ("grant", "revoke")
    openers = {"on"} if grants else _BEFORE_TABLE
    if verb == "delete" or (verb == "create" and "index" in words[:3]):
        openers = openers | {"using" if verb == "delete" else "on"}
    # For each open bracket: the word before it, and whether a list of tables goes on after it.
    brackets: list[tuple[str, bool]] = []
    listing = expected = False
    table = ""
    padded = ["", "", *words, ""]
    for token, earlier, before, word, after in zip(
        tokens, padded, padded[1:], padded[2:], padded[3:], strict=False
    ):
        if token.kind == "keyword" and before != ".":
            keywords.append(word)
            in_function = bool(brackets) and brackets[-1][0] in _FUNCTIONS_WITH_FROM
            opens = word in openers and not in_function and before not in ("key", "for", "on")
            if word not in _WITHIN_TABLES and not (grants and before == "on"):
                listing = expected = opens or (word == "desc" and not before)
                table = ""
        elif word == "(":
            brackets.append((before, listing))
            listing, expected, table = False, False, ""
        elif word == ")":
            listing, expected = brackets.pop()[1] if brackets else False, False
        elif word == ",":
            expected = listing
        elif token.kind not in ("name", "quoted", "keyword") or after == "." or not before:
            continue
        elif expected:
            tables[word] = table = word
            expected = False
        elif before in ("with", "recursive"):
            aliases.add(word)
        elif after == "(":
            keywords.append(word)
        elif listing and table:
            tables[word] = table
            listing = verb != "alter"
        elif before == "as" or listing:
            aliases.add(word)
        elif (not grants and token.text[0] != '"') or before == "." or after in ("=", ",", "from"):
            mentions.append((earlier if before == "." else "", word))
    names = tuple(dict.fromkeys(tables.values()))
    anywhere = " ".join(sorted(names[:40]))
    columns = [(tables.get(owner, anywhere), one) for owner, one in mentions if one not in aliases]
    return tuple(keywords), names, tuple(dict.fromkeys(columns))
