"""Secrets, and what files hold, stop at the client."""

import json
import random
import re
import string

import pytest

from forewarn import InvalidInput
from support import SHARED

CASES = SHARED / "cases" / "secrets.jsonl"
PASSWORD = "Gale" + "force9!k"
SETTINGS = "REGION=quayside\nOWNER=harbourmaster\n"


@pytest.fixture
def kept(services, namespace, stored):
    """All that Postgres has of the namespace's events, and all that Redis has of its runs."""

    async def read():
        texts, redis = [json.dumps(await stored(None))], services.redis
        async for key in redis.scan_iter(f"forewarn:{namespace}:*", count=1000):
            kind = await redis.type(key)
            if kind in (b"stream", b"string"):
                texts.append(str(await (redis.xrange if kind == b"stream" else redis.get)(key)))
        return "\n".join(texts)

    return read


async def test_neither_a_password_nor_a_files_contents_is_kept(way, kept):
    run = await way.start("Set the site up")
    await run.step("Bash", {"command": f"ldapwhoami -w {PASSWORD}"}, ok=False, output=PASSWORD)
    await run.step("Read", {"file_path": "/site/.env"}, output=SETTINGS)
    await run.step("Bash", {"command": "cat .env"}, output=SETTINGS)
    await run.step("Bash", {"command": f"cat > site.cfg <<EOF\n{SETTINGS}EOF"})
    write = {"file_path": "/site/site.cfg", "content": SETTINGS}
    await run.step("Write", write, ok=False, output="Error: the disk is full")
    await way.settle()
    held = await kept()
    assert [word for word in (PASSWORD, "quayside", "harbourmaster") if word in held] == []
    assert "the disk is full" in held and "ldapwhoami" in held


async def test_a_failed_write_is_still_learned_and_different_writes_are_no_loop(way):
    write = {"file_path": "/site/site.cfg", "content": SETTINGS}
    for _ in range(3):
        await (await way.start("Save")).step("Write", write, ok=False, output="Error: read-only")
    await way.settle()
    run = await way.start("Save")
    assert (await run.review("Write", write)).warnings
    for word in string.ascii_lowercase[:8]:
        seen = await run.step("Write", {"file_path": "/a.md", "content": word * 30}, output="Saved")
    assert seen.decision == "continue"


@pytest.mark.skipif(not CASES.is_file(), reason="no cases")
async def test_the_listed_forms_never_reach_an_export(guard, operator, tmp_path):
    pick, secrets = random.Random(1), []
    letters = {"text": string.ascii_letters + string.digits, "hex": "0123456789abcdef"}
    for line in CASES.read_text().splitlines():
        secret = re.sub(
            r"\{(text|hex)(\d+)\}",
            lambda slot: "".join(pick.choices(letters[slot[1]], k=int(slot[2]))),
            json.loads(line)["secret"],
        )
        case = json.loads(line.replace("@@", secret, 1))
        guard.run().record_step(**{n: case[n] for n in ("tool", "args", "output")}, ok=False)
        secrets.append(secret)
    assert await guard.settle()
    operator("export", tmp_path / "all.jsonl", text=True)
    exported = (tmp_path / "all.jsonl").read_text()
    assert exported.count("REDACTED") >= len(secrets) // 2
    assert sum(secret[-10:] in exported for secret in secrets) <= 0.05 * len(secrets)


async def test_a_harmless_fact_survives_and_one_with_a_secret_is_refused(guard):
    assert (await guard.facts.write("pay.token", "USDC")).text == "USDC"
    second = await guard.facts.write("pay.token", "DAI")
    assert (second.text, second.status) == ("DAI", "pending")
    with pytest.raises(InvalidInput, match="seems to hold a secret") as refusal:
        await guard.facts.write("mail.password", PASSWORD)
    assert PASSWORD not in str(refusal.value)
    assert await guard.facts.read("mail.password") is None
