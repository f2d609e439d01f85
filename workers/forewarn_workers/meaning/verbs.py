"""Whether two sentences do the same thing, whatever they do it to."""

from forewarn_workers.meaning.alignment import LIGHT_VERBS, Alignment, Difference, instead, quote
from forewarn_workers.meaning.lexicon import words
from forewarn_workers.meaning.prose import Term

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
