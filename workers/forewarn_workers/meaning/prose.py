"""Reading a sentence as terms, each with its part in the action."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from forewarn_workers.meaning import values
from forewarn_workers.meaning.lexicon import lexicon, look_up, words
from forewarn_workers.meaning.tokens import Token, tokenize

_ROLES = {
    word: role
    for role, listed in {
        "to": "to into onto towards",
        "from": "from",
        "at": "in on at during under inside within against across over per",
        "with": "with using via by through as",
        "for": "for about regarding",
        "than": "than",
        "while": "while when whenever",
        "before": "before until",
        "after": "after",
        "if": "once if unless provided",
        "without": "without no sans ohne sin senza sem zonder",
        "except": "except excluding",
        "purpose": "so because since",
    }.items()
    for word in listed.split()
}
_NEGATIONS = words(
    "not never avoid avoiding refrain neither nothing nobody "
    "nicht nie niemals kein keine keinen pas jamais nunca não non niet geen inte ikke"
)
_FILLER = words(
    "the a an this that these those my our your their his her its it them they i we you he she me "
    "please just now also will would shall should must may might can could be is are was were "
    "been being am has have had having do does did doing got of there which who whether yet "
    "very really simply always any or but own still anyway currently out ever too "
    "der die das den dem bitte le la les el los las de du ne"
)
_JOINS = words("and then , ; . afterwards")
# They shape a verb without being one.
_MANNER = words(
    "again force manually directly immediately permanently globally hard soft all first"
)
_IN_BULK = words("bulk mass")
_GIVES = words("make set give grant allow add use put")
_COMPARATIVES = {
    **dict.fromkeys(words("more extra larger bigger higher longer"), "increase"),
    **dict.fromkeys(words("less fewer smaller lower shorter"), "decrease"),
}
_SKIPS = words("skip")


class Term(NamedTuple):
    text: str
    kind: str
    canonical: str
    senses: frozenset[str]
    broader: frozenset[str] = frozenset()
    contrasts: frozenset[tuple[int, str]] = frozenset()
    role: str = "object"
    """`verb`, `object`, or the kind of preposition that governs it."""
    step: int = 0
    """Lower happens earlier."""
    negated: bool = False
    is_verb: bool = False
    """Whether the lexicon knows it as one."""
    is_last: bool = False
    """Whether it ends its noun phrase, and so says what kind of thing is meant."""

    def agrees(self, other: "Term") -> bool:
        if self.kind == other.kind == "name":
            return values.fits(self.canonical, other.canonical)
        return bool(
            self.senses & other.senses or self.senses & other.broader or self.broader & other.senses
        )


@dataclass(frozen=True)
class Prose:
    terms: tuple[Term, ...]
    canonical: str
    has_id: bool

    @property
    def verbs(self) -> list[Term]:
        return [term for term in self.terms if term.role == "verb"]


def read_prose(text: str, *, imperative: bool = True) -> Prose:
    """An action opens with its verb; feedback and outcomes are statements, and need not."""
    tokens = tokenize(text)
    imperative = imperative and not (tokens and tokens[0].text in ("the", "a", "an"))
    terms: list[Term] = []
    spelt: list[str] = []
    role, clause, negated, wants_verb = "object", 0, False, imperative
    for at, token in enumerate(tokens):
        word, rest = token.text, tokens[at + 1 :]
        if word in _JOINS:
            if _opens_clause(rest) or (wants_verb and terms) or word in (";", ".", "then"):
                clause += 0 if wants_verb else 3  # "Before deploying, run" is one clause.
                negated = negated and (word == "and" and not imperative)
                role, wants_verb = "object", imperative
            continue
        if word in _NEGATIONS or (word == "no" and not terms):
            negated = True
            is_pronoun = word in ("nothing", "nobody")
            if is_pronoun or (role == "object" and not wants_verb and not _opens_clause(rest)):
                terms = [t._replace(negated=True) if t.step == clause else t for t in terms]
        elif word in _ROLES and not _is_state(word, rest):
            if (
                role in ("purpose", "without", "before", "after", "if")
                and _ROLES[word] in _SUBORDINATE
            ):
                pass  # "without checking with the user" is all one condition.
            elif word == "to" and terms and _states_purpose(rest):
                role = "purpose"
            elif not (negated and wants_verb):
                role = _ROLES[word]
        elif word in _FILLER and not (word == "a" and _is_last(rest)):  # "cluster A"
            if word == "of" and terms and rest:
                spelt.append(word)
            continue
        elif token.value == values.ID or values.PLACEHOLDER.fullmatch(word):
            continue
        else:
            is_head = wants_verb and role == "object" and _can_lead(token, rest)
            wants_verb = wants_verb and not is_head
            ends = not rest or rest[0].text in _ENDS_PHRASE or rest[0].value == values.ID
            step = clause + {"before": 1, "after": -1, "if": -1}.get(role, 0)
            part = "verb" if is_head else role
            term = _term(token, is_head, part, step, negated, ends)
            terms.append(term)
            word = term.canonical if term.kind == "word" else values.mask_ids(word)
        spelt.append(word)
    has_id = any(token.value == values.ID for token in tokens)
    return Prose(tuple(_comparatives_as_verbs(_skips_as_without(terms))), " ".join(spelt), has_id)


_SUBORDINATE = words("to from at with for")
_ENDS_PHRASE = _JOINS | {*_ROLES, "of", "that", "which"} | words("is are was were got has have")


@lru_cache(maxsize=2**14)
def _term(token: Token, is_head: bool, role: str, step: int, negated: bool, ends: bool) -> Term:
    return _bare_term(token, is_head)._replace(role=role, step=step, negated=negated, is_last=ends)


def _bare_term(token: Token, is_head: bool) -> Term:
    if token.kind != "word":
        bare = token.value.strip("./") if token.kind == "name" else token.value  # ".env" is "env"
        return Term(token.text, token.kind, token.value, frozenset({token.value, bare}))
    senses, stem = look_up(token.text)
    lemma = lexicon().lemma(token.text)
    acts = is_head or (not senses.nouns and (" " in token.text or token.text.endswith("ed")))
    usual = senses.verbs if acts else senses.nouns
    names = {*senses.verbs, *(() if is_head and senses.verbs else senses.nouns), lemma}
    if "production" not in names:  # Its stem is another word.
        names.add(f"~{stem}")
    return Term(
        token.text,
        "word",
        usual[0] if usual else token.text,
        frozenset(names | {value for _, value in senses.contrasts if not is_head}),
        senses.broader,
        senses.contrasts,
        is_verb=bool(senses.verbs),
    )


def _can_lead(token: Token, rest: list[Token]) -> bool:
    senses = look_up(token.text)[0]
    is_adverb = token.text.endswith("ly") and not senses.verbs
    is_manner = is_adverb or _MANNER & {token.text, *senses.nouns} or token.text in _IN_BULK
    if not senses.verbs and len(rest) > 1 and rest[1].text == "of":  # "a factory reset of"
        is_manner = bool(look_up(rest[0].text)[0].verbs)
    return token.kind == "word" and not (is_manner and rest and token.text != "duplicate")


def _opens_clause(rest: list[Token]) -> bool:
    for token in rest[:4]:
        if token.text not in _NEGATIONS | {"then", "do", "also", "i", "will", "please"}:
            is_plural = token.text.endswith("s") and not token.text.endswith("ss")
            return bool(look_up(token.text)[0].verbs) and not is_plural
    return False


def _is_state(word: str, rest: list[Token]) -> bool:
    """The `on` of "set logging to on" governs nothing."""
    return word in ("on", "once") and _is_last(rest)


def _is_last(rest: list[Token]) -> bool:
    return not rest or rest[0].text in _JOINS


def _states_purpose(rest: list[Token]) -> bool:
    """ "to save money" says why; "to archive" and "to test servers" may say where."""
    if len(rest) < 2 or rest[1].text in _ENDS_PHRASE:
        return False
    senses = look_up(rest[0].text)[0]
    if rest[0].text in ("avoid", "prevent", "free", "speed", "help"):
        return True
    is_bare = lexicon().lemma(rest[0].text) == rest[0].text
    is_place = senses.nouns or senses.contrasts or rest[0].text == "archive"
    return bool(senses.verbs) and is_bare and (not is_place or rest[1].text in _FILLER)


def _skips_as_without(terms: list[Term]) -> list[Term]:
    """Read "skip the tests and deploy" as "deploy without the tests"."""
    verbs = [term for term in terms if term.role == "verb"]
    skipped = {verb.step for verb in verbs if verb.senses & _SKIPS}
    if len(skipped) == len(verbs):
        return terms
    return [
        term._replace(role="without") if term.step in skipped else term
        for term in terms
        if not (term.role == "verb" and term.step in skipped)
    ]


def _comparatives_as_verbs(terms: list[Term]) -> list[Term]:
    """Read "give it more memory" as "increase its memory"."""
    verb = next((t for t in terms if t.role == "verb" and t.senses & _GIVES), None)
    degree = next((t for t in terms if t.text in _COMPARATIVES and t.role == "object"), None)
    if verb is None or degree is None:
        return terms
    sense = _COMPARATIVES[degree.text]
    senses = {sense} | (verb.senses & {"add"} if sense == "increase" else set())
    merged = verb._replace(
        text=f"{verb.text} {degree.text}", canonical=sense, senses=frozenset(senses)
    )
    kept = list(terms)
    kept[kept.index(verb)] = merged
    kept.remove(degree)
    return kept
