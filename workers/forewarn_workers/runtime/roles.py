"""The parts that a worker can play."""

ROLES = {
    "ingest": "stores events",
    "fold": "keeps the counts and the change feed",
    "embed": "computes vectors, merges paraphrases and scores drift",
    "search": "reviews prose",
    "jobs": "prunes, expires and snapshots on a schedule",
    "web": "serves the HTTP API",
}
