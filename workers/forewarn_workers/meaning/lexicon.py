"""What a word or phrase can mean, from spaCy's lemmas and the lists in `words/`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from forewarn_workers.embedders.contract import EmbedderError

LONGEST_PHRASE = 4
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ions?|ments?|ings?|ers?|ors?|ed|ly|al|(?<!s)s)$")
# spaCy's table reads these as comparatives or Latin plurals.
_OWN_LEMMA = frozenset({"number", "data", "more", "less", "most", "media"})


@dataclass(frozen=True)
class Senses:
    """Each tuple is in the order of the lists, so its first entry is the usual sense."""

    verbs: tuple[str, ...] = ()
    nouns: tuple[str, ...] = ()
    broader: frozenset[str] = frozenset()
    contrasts: frozenset[tuple[int, str]] = frozenset()
    """The line of contrasts.txt, and the value on it."""


def lines(name: str) -> Iterator[list[str]]:
    for line in (files(__package__) / "words" / name).read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            yield line.split(", ")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Lexicon:
    def __init__(self) -> None:
        try:
            from spacy.lookups import load_lookups

            # The table alone: a pipeline would keep every string that it ever saw.
            self._lemmas = load_lookups("en", ["lemma_lookup"]).get_table("lemma_lookup")
        except (ImportError, ValueError) as error:
            raise EmbedderError(
                'matching needs spacy and spacy-lookups-data: pip install "forewarn[server]"'
            ) from error
        self.lemma = lru_cache(maxsize=2**15)(self._lemma)
        self.axes: list[str] = []
        verbs, verb_kinds = self._read("verbs.txt")
        nouns, noun_kinds = self._read("nouns.txt")
        contrasts: dict[str, set[tuple[int, str]]] = defaultdict(set)
        for first, *rest in lines("contrasts.txt"):
            axis, _, first = first.partition(": ")
            for value in (first, *rest):
                contrasts[value].add((len(self.axes), value))
            self.axes.append(axis)
        self._senses: dict[str, Senses] = {}
        for key in {*verbs, *nouns, *verb_kinds, *noun_kinds, *map(self._key, contrasts)}:
            names = (key, *verbs.get(key, ()), *nouns.get(key, ()))
            self._senses[key] = Senses(
                tuple(verbs.get(key, ())),
                tuple(nouns.get(key, ())),
                frozenset(b for n in names for b in (*verb_kinds[n], *noun_kinds[n])),
                frozenset(value for name in names for value in contrasts.get(name, ())),
            )
        self._openers = {key.partition(" ")[0] for key in self._senses if " " in key}

    def opens_phrase(self, word: str) -> bool:
        return self.lemma(word) in self._openers

    def _lemma(self, word: str) -> str:
        if word in _OWN_LEMMA:
            return word
        return str(self._lemmas.get(word) or re.sub(r"(?<=\w[^su])s$", "", word))

    def lists(self, phrase: str) -> bool:
        return self._key(phrase) in self._senses

    def senses(self, phrase: str) -> Senses:
        """Of the phrase as written, else of its lemma, else of the word that it derives from."""
        root = _SUFFIX.sub("", phrase)
        keys = (self._key(phrase), self.lemma(phrase), self._key(root), root + "e")
        return next((self._senses[key] for key in keys if key in self._senses), Senses())

    def stem(self, word: str) -> str:
        """Crude on purpose: it only has to bring `migrate` and `migration` together."""
        root = _SUFFIX.sub("", self.lemma(word))
        return re.sub(r"(?<=\w{3})(?:ate|at|e)$|(?<=(\w))\1$", "", root)

    def _key(self, phrase: str) -> str:
        return " ".join(map(self.lemma, phrase.split())) if " " in phrase else phrase

    def _read(self, name: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        senses: dict[str, list[str]] = defaultdict(list)
        kinds: dict[str, list[str]] = defaultdict(list)
        for first, *rest in lines(name):
            broad, arrow, first = first.rpartition(" > ")
            for entry in (first, *rest):
                (kinds if arrow else senses)[self._key(entry)].append(broad or first)
        return senses, kinds


@cache
def lexicon() -> Lexicon:
    return Lexicon()


@lru_cache(maxsize=2**15)
def look_up(phrase: str) -> tuple[Senses, str]:
    """A phrase's senses and its stem."""
    return lexicon().senses(phrase), lexicon().stem(phrase)
