import time

import pytest

from forewarn_workers.embedders import load_embedder
from forewarn_workers.meaning import Matcher
from forewarn_workers.search.embedding import Embedding
from forewarn_workers.search.facts import FactSearch
from forewarn_workers.search.following import Indexes
from forewarn_workers.search.reviewing import Reviewer
from support import recorded


class Shorter:
    """The real model, cut down to fewer dimensions."""

    name, dimensions = "shorter", 256

    def __init__(self, model):
        self.model, self.reads = model, model.reads

    def embed(self, texts):
        rows = self.model.embed(texts)[:, : self.dimensions]
        return rows / (rows**2).sum(axis=1, keepdims=True) ** 0.5


@pytest.fixture
def model(bench):
    return load_embedder(bench.services.settings)


def replica(bench, embedder):
    settings = bench.services.settings
    matcher = Matcher(embedder, settings)
    indexes = Indexes(bench.services, matcher.space)
    reviewer = Reviewer(indexes, embedder, settings, FactSearch(bench.services, indexes, matcher))

    async def review(action, **settings):
        body = {"action": action, "now": time.time(), "settings": settings}
        return await reviewer.on_review("default", body)

    return Embedding(bench.services, matcher), review


async def test_exact_wording_is_served_before_it_is_embedded(bench, model):
    await bench.apply([recorded("restart the mail server")])
    _, review = replica(bench, model)
    assert (await review("restart the mail server"))["findings"]["warnings"]


async def test_a_new_model_answers_degraded_until_it_has_embedded_everything(bench, model):
    await bench.apply([recorded("restart the mail server")])
    await replica(bench, model)[0].embed_batch()

    embedding, review = replica(bench, Shorter(model))
    before = await review("reboot the mail server")
    assert (before["status"], before["findings"]["warnings"]) == ("degraded", [])
    assert before["reason"].startswith("1 ")
    await embedding.embed_batch()
    after = await review("reboot the mail server")
    assert (after["status"], len(after["findings"]["warnings"])) == ("checked", 1)


async def test_an_opposite_is_related_and_retrieval_is_bounded(bench, model):
    lessons = [recorded("disable the nightly backup", why) for why in ("lost", "fined", "sacked")]
    await bench.apply(lessons)
    embedding, review = replica(bench, model)
    await embedding.embed_batch()
    opposite = (await review("enable the nightly backup"))["findings"]
    assert opposite["warnings"] == []
    assert "disable" in opposite["related"][0]["difference"]
    bounded = await review("turn off the nightly backup", retrieval_top_k=2)
    assert len(bounded["findings"]["warnings"]) == 2
