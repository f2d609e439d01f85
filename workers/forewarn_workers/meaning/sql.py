"""SQL statements, compared token by token once case, quoting and ids are set aside."""

from dataclasses import dataclass
from difflib import SequenceMatcher

from forewarn_shared.calls import looks_like_sql, read_sql
from forewarn_workers.meaning import values
from forewarn_workers.meaning.alignment import Difference
from forewarn_workers.meaning.lexicon import words

_ENGLISH = words("the an my our your without please")
_UNSPOKEN = words("from into set table if exists and as")


@dataclass(frozen=True)
class Sql:
    tokens: tuple[str, ...]

    @property
    def gloss(self) -> str:
        spoken = [t for t in self.tokens if t[0].isalpha() and t not in _UNSPOKEN]
        if self.tokens[0] in ("delete", "update") and "where" not in self.tokens:
            spoken.insert(1, "all")
        on_rows = self.tokens[0] in ("select", "insert", "update", "delete")
        return " ".join([*spoken, "table" if not on_rows and "table" in self.tokens else ""])

    def difference(self, other: "Sql") -> Difference | None:
        ours, theirs = self.tokens, other.tokens
        if len(ours) == len(theirs) and all(map(values.fits, ours, theirs)):
            return None
        for tag, i, j, k, m in SequenceMatcher(None, ours, theirs).get_opcodes():
            lost, new = " ".join(ours[i:j]), " ".join(theirs[k:m])
            if tag != "equal" and not (lost and new):
                return Difference(
                    "statement", f'the step {"adds" if new else "drops"} "{new or lost}"'
                )
            if tag != "equal" and not values.fits(lost, new):
                return Difference("statement", f'"{new}" instead of "{lost}"')
        return Difference("statement", "other values")


def sql_in(text: str) -> Sql | None:
    text = values.as_words(text)
    if not looks_like_sql(text):
        return None
    tokens: list[str] = []
    for token in (token for statement in read_sql(text) for token in statement.tokens):
        word = values.from_words(token.value) or token.text
        is_value = token.kind in ("literal", "number")
        if is_value and tokens[-1:] == ["="] and values.names_an_id(tokens[-2]):
            tokens.append(values.ID)
        elif token.kind == "literal":
            tokens.append(word[1:-1] if word == "'<value>'" else values.mask_ids(word))
        else:
            tokens.append("!=" if word == "<>" else word)
    if tokens[:2] == ["truncate", "table"]:
        del tokens[1]
    return None if _ENGLISH.intersection(tokens) else Sql(tuple(tokens))
