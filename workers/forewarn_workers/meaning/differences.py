"""The ways in which two sentences can differ that make them different actions.

Each rule looks at the aligned terms and returns what differs, or None.
"""

from collections.abc import Callable
from itertools import permutations

from forewarn_workers.meaning.alignment import (
    GENERIC,
    LIGHT_VERBS,
    Alignment,
    Difference,
    instead,
    quote,
)
from forewarn_workers.meaning.lexicon import lexicon, words
from forewarn_workers.meaning.prose import Term

# Whether two sentences do the same thing, whatever they do it to.


_PLACES = words("push commit share hardcode publish upload send write log add copy leak")
_BRINGS_ABOUT = words("set change allow open grant enable share convert")
# One verb, and the verb and word that say the same: "restart", "start again".
_SPELT_OUT = (
    ("restart", "run", "again"),
    ("restart", "start", "again"),
    ("empty", "delete", "all"),
    ("upgrade", "install", "latest"),
    ("downgrade", "install", "old"),
)
# Above this, a verb that the lexicon lacks is taken for a rewording of one that it has.
_SAME_VERB_COSINE = 0.86


def verb_difference(pair: Alignment) -> Difference | None:
    recorded, proposed = pair.recorded.verbs, pair.proposed.verbs
    lost = [verb for verb in recorded if verb in pair.missing]
    new = [verb for verb in proposed if verb in pair.added]
    if not recorded or not proposed:
        return (
            Difference("action", f'only one of them says "{quote(lost + new)}"')
            if lost or new
            else None
        )
    if any(a.role == b.role == "verb" for a, b in pair.matched):
        lost = [verb for verb in lost if not verb.senses & LIGHT_VERBS]
        return Difference("action", f'the step does not "{quote(lost)}"') if lost else None
    # One may name as a noun what the other does as a verb: "run the migration", "migrate".
    for verbs, left_over, others in ((recorded, lost, new), (proposed, new, lost)):
        is_named = len(left_over) < len(verbs)
        if is_named and others and all(verb.senses & LIGHT_VERBS for verb in others):
            return None
    crossed = {frozenset((a.role, b.role)) for a, b in pair.matched}
    if {frozenset(("verb", "with")), frozenset(("verb", "purpose"))} <= crossed:
        return None  # "parse it by splitting", "split it to parse it"
    if lost and new and _have_one_effect(lost[0], new[0], pair):
        return None
    unlisted = [verb for verb in (recorded[0], proposed[0]) if not verb.is_verb]
    is_one_listed = len(unlisted) == 1 and not unlisted[0].senses & LIGHT_VERBS
    if lost and new and is_one_listed and pair.cosine >= _SAME_VERB_COSINE:
        return None
    return instead("action", recorded, proposed)


def _have_one_effect(a: Term, b: Term, pair: Alignment) -> bool:
    """Unlike verbs agree when they bring a thing to the same place, or into the same state."""
    left_over = {sense for term in pair.missing + pair.added for sense in term.senses}
    for whole, part, detail in _SPELT_OUT:
        if detail in left_over and any(
            whole in x.senses and part in y.senses for x, y in ((a, b), (b, a))
        ):
            return True
    if a.senses & _PLACES and b.senses & _PLACES:
        shared = [{x.role, y.role} for x, y in pair.matched]
        return {"object"} in shared and any(roles <= {"to", "at"} for roles in shared)
    if all(verb.senses & _BRINGS_ABOUT for verb in (a, b)) and (a.senses | b.senses) & {"set"}:
        return any(x.contrasts and y.contrasts for x, y in pair.matched)
    return False


# What made the recorded step go wrong, most likely: a proposal without it is another step.
_HAZARDS = words("force root permanently hard globally public plaintext again peak hardcode") | {
    "manually",
    "at once",
}
# What a careful agent adds after a warning: the warning must not then stop it.
_SAFEGUARDS = words(
    "backup check confirm approve review test chunk gradually limit backoff jitter idempotency "
    "idempotent concurrently soft graceful gracefully safely only encrypt hash sandbox sanitize "
    "escape parameterized lock transaction wait postpone redact hide anonymize mock fake some "
    "single timeout drain filter lease new different fix where"
) | {"dry run", "one at a time", "off peak"}
_REVERSING = ("un", "de", "dis", "non", "in", "im", "anti")
_CONDITIONS = ("without", "except")
# Above this cosine, words that the lexicon cannot pair are taken for a rewording.
_SAME_TARGET_COSINE = 0.90


def difference(pair: Alignment) -> Difference | None:
    for rule in _RULES:
        if found := rule(pair):
            return found
    return None


def _negation(pair: Alignment) -> Difference | None:
    share_condition = any(a.role == b.role == "without" for a, b in pair.matched)
    for a, b in pair.matched:
        # The customer of "without asking the customer" may be the object on the other side.
        is_aside = share_condition and {a.role, b.role} == {"without", "object"}
        if "purpose" in (a.role, b.role) or (is_aside and a.negated == b.negated):
            continue
        # "before checking" and "without checking" both act unchecked.
        if _is_absent(a) != _is_absent(b) and "before" not in (a.role, b.role):
            return Difference(
                "negation", f'only the {"lesson" if _is_absent(a) else "step"} rules out "{b.text}"'
            )
    return None


def _is_absent(term: Term) -> bool:
    return term.negated != (term.role in _CONDITIONS)


def _opposite(pair: Alignment) -> Difference | None:
    for a in pair.missing:
        for b in pair.added:
            if "purpose" in (a.role, b.role):
                continue
            for axis, _ in sorted(a.contrasts):
                if any(axis == other for other, _ in b.contrasts):
                    return instead(lexicon().axes[axis], [a], [b])
            if _reverses(a.text, b.text) or _reverses(b.text, a.text):
                return instead("opposite", [a], [b])
    return None


def _reverses(word: str, other: str) -> bool:
    return word.endswith(other) and word.removesuffix(other) in _REVERSING


def _amount(pair: Alignment) -> Difference | None:
    lost = [t for t in pair.missing if t.kind == "amount" and t.role != "purpose"]
    new = [t for t in pair.added if t.kind == "amount" and t.role != "purpose"]
    if lost and new:
        return instead("amount", lost, new)
    if lost:
        return Difference("amount", f'the step does not say "{quote(lost)}"')
    return (
        Difference("amount", f'the step says "{quote(new)}"')
        if new and not pair.is_action
        else None
    )


def _order(pair: Alignment) -> Difference | None:
    kept = [(a, b) for a, b in pair.matched if not _is_absent(a) and not _is_absent(b)]
    for (a, b), (c, d) in permutations(kept, 2):
        if a.step < c.step and b.step > d.step:
            return Difference("order", f'"{d.text}" comes before "{b.text}"')
        is_swap = a.role != c.role and (a.role, c.role) == (d.role, b.role)
        is_reversal = (a.role == d.role == "to") and "to" not in (b.role, c.role)
        if (is_swap or is_reversal) and "verb" not in (a.role, b.role, c.role, d.role):
            return Difference("direction", f'"{b.text}" and "{d.text}" change places')
        if a.kind == c.kind == "amount" and pair.swaps(a, b, c, d):
            return Difference("amount", f'"{b.text}" and "{d.text}" change places')
    for a, b in kept:
        if {a.role, b.role} == {"to", "from"}:
            return Difference("direction", f'{b.role} "{b.text}" instead of {a.role} it')
    if not pair.is_action and (swapped := pair.exchanged()):
        return Difference("direction", f'"{swapped[0].text}" and "{swapped[1].text}" change places')
    return None


def _condition(pair: Alignment) -> Difference | None:
    for role in _CONDITIONS:
        clause = [term for term in pair.recorded.terms if term.role == role]
        if clause and all(term in pair.missing for term in clause):
            return Difference("condition", f'the lesson is about doing it {role} "{quote(clause)}"')
    for term in pair.missing if pair.is_action else ():
        if term.senses & _HAZARDS and term.role not in ("purpose", "verb", *_CONDITIONS):
            return Difference("manner", f'the step does not say "{term.text}"')
    for term in pair.added:
        if term.role == "if" and not any(
            t.role in ("if", "after", "while") for t in pair.recorded.terms
        ):
            return Difference("condition", f'the step depends on "{term.text}"')
        if term.role == "except":
            return Difference("scope", f'the step leaves out "{term.text}"')
        if _is_safeguard(term, pair) or (term.kind, term.role) == ("amount", "after"):
            return Difference("precaution", f'the step adds "{term.text}"')
    return None


def _is_safeguard(term: Term, pair: Alignment) -> bool:
    if any(
        verb.senses & {"skip", "disable"} and verb.step == term.step for verb in pair.proposed.verbs
    ):
        return False
    if _is_absent(term) or term.role in ("before", "purpose") or not term.senses & _SAFEGUARDS:
        return False
    if term.role == "verb":  # Checking afterwards prevents nothing.
        return any(term.step < b.step for _, b in pair.matched)
    return not (term.role == "object" and term.senses & {"new", "fix"})


def _scope(pair: Alignment) -> Difference | None:
    if bound := [term for term in pair.added if term.role == "than"]:
        return Difference("scope", f'the step is bounded by "{quote(bound)}"')
    if not any("all" in term.senses for term in pair.recorded.terms):
        return None
    keeps_all = not any("all" in term.senses for term in pair.missing)
    narrowing = [
        term
        for term in pair.specific(pair.added)
        if (term.role == "object" and not term.senses & GENERIC) or term.kind == "amount"
    ]
    if narrowing or (pair.proposed.has_id and not pair.recorded.has_id and not keeps_all):
        return Difference("scope", "the lesson is about all of them")
    return None


def _target(pair: Alignment) -> Difference | None:
    lost, new = pair.specific(pair.missing), pair.specific(pair.added)
    for role in dict.fromkeys(term.role for term in lost):
        ours, theirs = ([t for t in terms if t.role == role] for terms in (lost, new))
        if theirs and not _is_rewording(ours, theirs, pair):
            return instead("target", ours, theirs)
    lost, new = ([t for t in terms if not t.senses & GENERIC] for terms in (lost, new))
    shares_target = any("verb" not in (a.role, b.role) for a, b in pair.matched)
    if lost and new and (not shares_target or any(t.kind == "name" for t in lost + new)):
        return instead("target", lost, new)
    names_path = any(t.kind == "name" and {*"/.*"} & {*t.canonical} for t in lost)
    if names_path or (lost and not shares_target and not pair.crosses):
        return Difference("target", f'the step does not mention "{quote(lost)}"')
    if not pair.is_action:
        return None
    # "the user" is not "the user's avatar", though "the database" is "the database server".
    for terms, side in ((new, 1), (lost, 0)):
        for term in terms:
            if term.role == "object" and pair.extends_object(term, side):
                return Difference(
                    "target", f'only the {("lesson", "step")[side]} is about "{term.text}"'
                )
    return None


def _is_rewording(ours: list[Term], theirs: list[Term], pair: Alignment) -> bool:
    generic = [all(term.senses & GENERIC for term in terms) for terms in (ours, theirs)]
    role = ours[0].role
    if generic[0] != generic[1] and any(role in (a.role, b.role) for a, b in pair.matched):
        # "the postgres server" and "the main postgres": one names the kind, one adds a detail.
        kind, detail = (ours, theirs) if generic[0] else (theirs, ours)
        return kind[-1].is_last and not any(term.is_last for term in detail)
    is_plain = all(term.kind == "word" for term in ours + theirs)
    return is_plain and pair.cosine >= _SAME_TARGET_COSINE and len(ours) + len(theirs) > 2


_RULES: tuple[Callable[[Alignment], Difference | None], ...] = (
    _negation,
    verb_difference,
    _opposite,
    _amount,
    _order,
    _condition,
    _scope,
    _target,
)
