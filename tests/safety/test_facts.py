"""A ruling holds, a second writer is not lost with the first, and no error quotes a fact."""

import time
import traceback

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from redis.asyncio import Redis
from structlog.testing import capture_logs

from forewarn import Guard, SyncGuard, Unavailable
from forewarn_shared.facts.requests import Caller, FactRequest, Write
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.requests import Request
from forewarn_workers.facts.writing import write
from forewarn_workers.feed.lease import leased
from forewarn_workers.ingest.intake import take_in
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.requests import handlers
from forewarn_workers.runtime.requests import Answerer
from forewarn_workers.store.database import describe
from forewarn_workers.store.migrations.versions import v0002_upgrade
from forewarn_workers.store.target import Target
from support import forewarn, leave_out, recorded
from ways import only

PRIVATE = "Ingrid has a peanut allergy"


@pytest.fixture
def writers(options):
    settings = {**options, "cache": False, "fact_timeout": 60}
    guards = [SyncGuard(source=name, **settings) for name in ("ada", "bob", "cy")]
    yield guards
    for guard in guards:
        guard.close()


@pytest.fixture
def revoke(services, namespace):
    async def only(*sources):
        async with leased(services, namespace) as lease:
            await leave_out(lease, sources)

    return only


async def test_a_rejected_fact_stays_out(writers, revoke):
    ada, bob, cy = (one.facts for one in writers)
    ada.write("payee", "Acme Ltd")
    cy.resolve_conflict(bob.write("payee", "Shell Co").id, winner="old")
    for text in "Shell Co", "shell  CO.", "Shell\u00a0C\u200bo":
        for how in {}, {"on_conflict": "overwrite"}, {"on_conflict": "keep_both"}:
            assert bob.write("payee", text, **how).status == "rejected"
    assert ada.write("payee", "Shell Co", reservation=ada.reserve("payee")).status == "rejected"
    assert (ada.read("payee").text, ada.pending_conflicts()) == ("Acme Ltd", [])
    ada.delete("payee")
    assert bob.write("payee", "Shell Co").status == "rejected"
    assert ada.read("payee") is None

    await revoke("cy")
    assert bob.write("payee", "Shell Co").status == "alive"


@only("http", "mcp")
async def test_over_the_wire_a_fact_is_kept_as_written_or_refused_and_a_rejection_holds(way, guard):
    run = await way.start()

    async def told(key, text):
        if way.name == "http":
            return (await run.client.put(f"/facts/{key}", json={"text": text})).text
        try:
            return str(await run.call("memory_write", key=key, text=text))
        except Exception as refusal:
            return str(refusal)

    await guard.facts.write("pay.token", "USDC")
    assert "pending" in await told("pay.token", "DAI")
    [rival] = await guard.facts.pending_conflicts()
    await guard.facts.resolve_conflict(rival.id, winner="old")
    assert "rejected" in await told("pay.token", "DAI")
    assert (rival.text, (await guard.facts.read("pay.token")).text) == ("DAI", "USDC")
    refusal = await told("mail.password", "Gale" + "force9!k")
    assert "seems to hold a secret" in refusal and "force9" not in refusal


def test_rejecting_one_spelling_leaves_the_live_one_writable(writers):
    facts = writers[0].facts
    facts.write("branch", "main")
    facts.resolve_conflict(facts.write("branch", "MAIN").id, winner="old")
    assert facts.write("branch", "main").status == "alive"
    facts.purge("branch")
    assert facts.write("branch", "MAIN").status == "pending"


async def test_the_second_sources_write_stands_when_the_first_is_revoked(writers, revoke):
    ada, bob, cy = (one.facts for one in writers)
    keys = "plain", "deleted", "replaced", "restored", "purged", "beside"
    cy.write("beside", "plum")
    for key in keys:
        first = ada.write(key, "pear", on_conflict="keep_both")
        assert bob.write(key, "pear").id == first.id
        if key in ("replaced", "restored"):
            cy.write(key, "fig", on_conflict="overwrite")
        if key == "restored":
            cy.restore(key, fact_id=first.id)
        if key in ("deleted", "purged"):
            cy.delete(key)
    assert (cy.purge("purged"), cy.purge("plain")) == (1, 0)

    def served():
        return sorted((one.key, one.text, one.source) for one in cy.query(limit=20))

    def expected(source):
        pears = [(key, "pear", source) for key in ("beside", "plain", "restored")]
        return sorted([*pears, ("beside", "plum", "cy"), ("replaced", "fig", "cy")])

    assert served() == expected("ada")
    await revoke("ada")
    assert served() == expected("bob")
    await revoke("ada", "bob")
    assert cy.read("plain") is None
    await revoke()
    assert served() == expected("ada")


@pytest.mark.parametrize("by", [{"subject": "kim"}, {"runs": {"kims"}}], ids=["subject", "run"])
async def test_another_runs_write_stands_when_the_first_is_erased(writers, services, namespace, by):
    guard = writers[0]
    for subject in "kim", "lou":
        with guard.run(run_id=f"{subject}s", subject=subject):
            guard.facts.write("shop.opens", "at nine", subject="", tags=[subject])
    assert guard.settle()
    await erase(services, namespace, Target(**by), "operator")
    assert guard.facts.read("shop.opens").tags == ("lou",)
    await erase(services, namespace, Target(subject="lou"), "operator")
    assert guard.facts.read("shop.opens") is None


async def test_a_second_write_from_before_the_upgrade_stands_too(bench):
    def upgrade(connection):
        with Operations.context(MigrationContext.configure(connection)):
            v0002_upgrade._keep_second_writes()

    async with leased(bench.services, "default") as lease:
        for source in "ada", "bob", "bob":
            await write(lease, Caller(source=source, now=time.time()), Write(key="jam", text="fig"))
        # 0.1.0 kept only the audit entry.
        await lease.tx.run("DELETE FROM facts WHERE source = 'bob'")
        await lease.tx.connection.run_sync(upgrade)
        await leave_out(lease, ["ada"])
    rows = await bench.rows("SELECT source, status FROM facts ORDER BY source")
    assert rows == [("ada", "withdrawn"), ("bob", "alive")]


async def test_a_newer_export_erases_the_fact_in_a_copy(
    guard, operator, stack, namespace, tmp_path
):
    urls = {
        "FOREWARN_URL": stack.settings.url,
        "FOREWARN_DATABASE_URL": stack.settings.database_url,
    }

    def copied(file):
        for words in (["export", file, "--namespace", namespace], ["import", file]):
            result = forewarn(*words, env={**urls, "FOREWARN_NAMESPACE": f"{namespace}-copy"})
            assert result.returncode == 0, result.stderr

    await guard.facts.write("diet", PRIVATE)
    async with Guard(stack.settings.url, f"{namespace}-copy", cache=False) as copy:
        copied(tmp_path / "older.jsonl")
        assert (await copy.facts.read("diet")).text == PRIVATE
        operator("erase", "--containing", "Ingrid")
        copied(tmp_path / "newer.jsonl")
        assert await copy.facts.read("diet") is None


async def test_repeats_do_not_pile_up(writers, services, namespace):
    guard = writers[0]
    for _ in range(12):
        with guard.run():
            guard.facts.write("shop.opens", "at nine")
    async with services.database.statements() as tx:
        assert await tx.value("SELECT count(*) FROM facts WHERE namespace = :n", n=namespace) == 9


@pytest.mark.parametrize(
    "fault",
    [
        "ALTER TABLE {0} ADD CHECK ({1} = '')",
        "ALTER TABLE {0} ADD CHECK (CAST({1} AS int) > 0)",
        "CREATE TRIGGER no_room BEFORE INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION no_room()",
    ],
    ids=["in the detail", "in the message", "full disk"],
)
async def test_no_error_from_postgres_quotes_a_fact_or_an_event(bench, fault):
    await bench.run(
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           RAISE disk_full USING MESSAGE = 'no room for ' || CAST(NEW AS text); END $$"""
    )
    for place in ("facts", "text"), ("events", "body"):
        await bench.run(fault.format(*place))
    caller, arguments = Caller(source="ada", now=time.time()), {"key": "diet", "text": PRIVATE}
    body = FactRequest(id="one", verb="write", caller=caller, arguments=arguments).model_dump()
    request = Request(kind="facts", timeout=30, body=body).model_dump_json().encode()
    answers = handlers(bench.services)
    with capture_logs() as logs:
        reply = await Answerer(bench.services, "fold", answers, 1)._reply("default", request)
        with pytest.raises(Exception, match="SQLSTATE") as raised:
            await answers["facts"]("default", body)
        shown = [reply.error, *traceback.format_exception(raised.value)]
        try:
            await take_in(bench.services, "default", [(b"1-0", {EVENT_FIELD: recorded(PRIVATE)})])
        except Exception as error:
            shown += [describe(error), *traceback.format_exception(error)]
    assert "SQLSTATE" in reply.error
    assert "peanut" not in f"{shown} {logs}"


async def test_a_redis_that_refuses_the_write_is_not_quoted_either(options):
    async with Redis.from_url(options["url"]) as redis:
        user = options["namespace"]
        # As a Redis does whose disk is full.
        await redis.execute_command("ACL", "SETUSER", user, "on", ">pw", "~*", "+@all", "-@write")
        url = options["url"].replace("://", f"://{user}:pw@")
        async with Guard(**{**options, "url": url, "cache": False}) as guard:
            with pytest.raises(Unavailable, match="permission") as raised:
                await guard.facts.write("diet", PRIVATE)
        await redis.acl_deluser(user)
    assert "peanut" not in "".join(traceback.format_exception(raised.value))
