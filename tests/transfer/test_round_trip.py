import gzip
import json
import re
import time

import pytest

from forewarn_shared.actions import parse_call, parse_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.requests import Caller, Delete, Write
from forewarn_shared.hashing import from_hex
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.wire.events import encode_event
from forewarn_workers.facts.changes import delete
from forewarn_workers.facts.writing import write
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.describing import list_incidents
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.revoking import reinstate, revoke
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store import links, namespaces, transfer
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.store.target import Target
from forewarn_workers.transfer import archive
from support import ROOT, python, recorded, step
from transfer.peer_stores import DAY, bring

NOW = time.time()
LONG_AGO = NOW - 20 * DAY


async def export(bench, path, name="default"):
    async with bench.services.database.frozen_view() as tx:
        with path.open("w") as out:
            await archive.write(tx, await namespaces.load(tx, name), out)
    return path


async def served(bench, name="default", *, ids=True):
    """All that a replica holds, and the incidents."""
    snapshot = await read_snapshot(bench.services, name)
    entries = [(one[0], bytes(one[2])) for one in sorted([*snapshot.entries, *snapshot.causes])]
    if not ids:
        entries = [(key, re.sub(rb'"[0-9a-f]{16}"', b"", data)) for key, data in entries]
    async with bench.services.database.statements() as tx:
        incidents = await list_incidents(tx, await namespaces.load(tx, name), NOW, 10)
    return sorted(snapshot.counts), entries, sorted(snapshot.facts), incidents


async def lesson_of(bench, *, command=None, text=None, name="default"):
    replica = Replica()
    replica.apply(await read_snapshot(bench.services, name))
    action = parse_text(text) if text else parse_call("bash", {"command": command})
    memory = replica.memory(action.signature)
    return memory.mistakes[0] if memory else None


async def expire(bench, name="default"):
    bench.configure(retention_days=10)
    await expire_events(bench.services, name, now=NOW)
    bench.configure(retention_days=30)


def mended(run, at):
    return [
        step("jq . a.json", output="bash: jq: command not found", run=run, at=at),
        step("apt-get install -y jq", ok=True, run=run, at=at + 1),
        step("jq . a.json", ok=True, run=run, at=at + 2),
    ]


@pytest.fixture
async def lived(bench):
    """A namespace with something of every kind, part of it on days that have expired."""
    outage = [step("curl api", ok=n < 6, run=f"o{n}", at=LONG_AGO + n) for n in range(9)]
    await bench.apply(
        [
            *mended("a", LONG_AGO),
            *mended("b", LONG_AGO + 10),
            *outage,
            step("curl api", ok=True, run="o9", at=LONG_AGO + 20),
            recorded("drop the index", "queries crawled", at=LONG_AGO),
            recorded("remove the index", "queries crawled", source="dba"),
            recorded("mail the list", "bounced " * 400),
            recorded("ring Ines Okafor", "no answer"),
            step("make docs", run="recent"),
            step("make lint", run="doubted", source="intern"),
            step("make all", source="vandal"),
        ]
    )
    first, second = [await lesson_of(bench, text=f"{v} the index") for v in ("drop", "remove")]
    docs, lint = [await lesson_of(bench, command=f"make {one}") for one in ("docs", "lint")]
    warned = {"run": "w", "step": "s", "lessons": [docs.id]}
    await bench.apply([encode_event("warned", at=NOW, source="coder", **warned)])
    async with leased(bench.services, "default") as lease:
        await links.set_roots(lease.tx, "default", {from_hex(second.id): from_hex(first.id)})
        for one in first, lint:
            await Rulings(lease, await find_lesson(lease.tx, lease.namespace, one.id), "op").pin()
        ada = Caller(source="ada", now=NOW)
        for key, text in ("zone", "north"), ("zone", "south"), ("old", "gone"), ("who", "Okafor"):
            await write(lease, ada, Write(key=key, text=text))
        await delete(lease, ada, Delete(key="old", reason="stale"))
        await write(lease, ada.model_copy(update={"subject": "c7"}), Write(key="plan", text="pro"))
        await revoke(lease, Revocation("vandal"), "op")
        await revoke(lease, Revocation("intern", run="doubted"), "op")
    await expire(bench)
    return bench


TABLES = """
import importlib, sys
from forewarn_workers.store import transfer
print(*transfer.exported_tables())
for name in sys.argv[1:]:
    importlib.import_module(f"forewarn_workers.store.{name}")
print(*transfer.tables())
"""


def test_every_table_is_exported_derived_or_deliberately_left_out():
    store = (ROOT / "workers/forewarn_workers/store").glob("*.py")
    declaring = [path.stem for path in store if re.search(r"\btable\(", path.read_text())]
    # In a process of its own, since the command loads less of the store than the tests do.
    exported, declared = map(str.split, python(TABLES, *declaring).stdout.splitlines())
    groups = (exported, transfer.DERIVED, transfer.LEFT_OUT)
    unclear = [name for name in declared if sum(name in one for one in groups) != 1]
    assert unclear == [], "classify these in store/transfer.py, and import their module there"
    assert "events" in declared and "api_keys" not in transfer.EXPORTED


async def test_an_empty_database_gets_back_every_row_and_serves_the_same(lived, tmp_path):
    before, path = await served(lived), await export(lived, tmp_path / "a")
    assert before[3] and (await lesson_of(lived, command="jq . a.json")).fix
    assert (await bring(lived, path))["added"] == {}
    await lived.start_over()
    await bring(lived, path)
    assert await served(lived) == before

    def rows(file):
        # A revocation's id is made anew whenever the list changes.
        return {str(row) for row in archive.rows_of(file) if row[0] != "revocations"}

    [extra] = rows(await export(lived, tmp_path / "b")) ^ rows(path)
    assert "'imported'" in extra
    async with leased(lived.services, "default") as lease:
        await rebuild(lease)
    assert await served(lived) == before


async def test_under_another_name_lessons_keep_their_rulings_and_go_on_counting(lived, tmp_path):
    path = await export(lived, tmp_path / "a")
    report = await bring(lived, path, "copy")
    assert report["not_carried"] == {}
    assert not any("old id" in note for note in report["notes"])
    assert await served(lived, "copy", ids=False) == await served(lived, ids=False)
    assert (await bring(lived, path, "copy"))["added"] == {}

    later = [*mended("c", NOW), recorded("drop the index", "queries crawled")]
    later.append(step("make docs", run="recent"))
    for name in "default", "copy":
        await lived.apply(later, name)
    assert await served(lived, "copy", ids=False) == await served(lived, ids=False)
    for name in "default", "copy":
        async with leased(lived.services, name) as lease:
            await reinstate(lease, "intern", "op")
            await rebuild(lease)
    assert await served(lived, "copy", ids=False) == await served(lived, ids=False)
    assert (await lesson_of(lived, command="make lint", name="copy")).pinned
    docs = await lesson_of(lived, command="make docs", name="copy")
    warned = await lived.rows("SELECT lesson FROM warning_counts WHERE namespace = 'copy'")
    assert warned == [(from_hex(docs.id),)]


async def test_a_namespace_in_use_keeps_its_own_evidence_beside_the_imported(lived, tmp_path):
    await lived.apply([step("make docs", run="own")], "busy")
    await lived.publish([step("make docs", run="not yet counted")])
    await lived.ingest()
    path = await export(lived, tmp_path / "a")
    for name, frequency in [("busy", 3), ("empty", 2)] * 2:
        await bring(lived, path, name)
        assert (await lesson_of(lived, command="make docs", name=name)).frequency == frequency
        assert (await lesson_of(lived, command="jq . a.json", name=name)).fix


async def test_an_older_export_undoes_neither_an_erasure_nor_a_restored_source(lived, tmp_path):
    older = await export(lived, tmp_path / "older")
    await bring(lived, older, "copy")
    for text in "Okafor", "drop the index":
        await erase(lived.services, "default", Target(containing=text), "op")
    async with leased(lived.services, "default") as lease:
        await reinstate(lease, "vandal", "op")
    before = await served(lived)
    assert len((await bring(lived, older))["not_carried"]) == 4
    assert await served(lived) == before

    newer = await export(lived, tmp_path / "newer")
    assert "Okafor" not in newer.read_text()
    await bring(lived, newer, "copy")
    assert await lesson_of(lived, text="ring Ines Okafor", name="copy") is None
    for path in newer, older:
        await bring(lived, path, "third")
    assert "Okafor" not in (await export(lived, tmp_path / "third", "third")).read_text()


async def test_a_damaged_or_newer_export_is_refused_whole(bench, tmp_path):
    await bench.apply([step("make docs", output="\x1b[31m échec \u2028")])
    text = (await export(bench, tmp_path / "a")).read_text()
    assert text.isascii() and "\x1b" not in text
    header, *rows = text.splitlines(keepends=True)
    cases = [
        (header + "".join(rows[:-1]), "cut short"),
        (text[:-30], "cut short"),
        (header + "".join(rows[1:]), "checksum"),
        (text.replace("make docs", "make dogs"), "checksum"),
        (text + text, "follows the end"),
        (json.dumps(json.loads(header) | {"version": 2}) + "\n", "version 2.*upgrade"),
        (header + '{"moods": {}}\n', "line 2.*upgrade"),
    ]
    for damaged, said in cases:
        (tmp_path / "b").write_text(damaged)
        with pytest.raises(InvalidInput, match=said):
            await bring(bench, tmp_path / "b", "copy")
    assert await bench.rows("SELECT namespace FROM namespaces") == [("default",)]

    (tmp_path / "b").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")))
    assert (await bring(bench, tmp_path / "b", "copy"))["added"]["events"] == 1
