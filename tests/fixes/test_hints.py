"""Remedies through the real stack: from runs that found them to the runs that need them."""

import json
import shutil
import subprocess
import sys

import pytest

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
SHOP, BLOG = {"repo": "acme/shop"}, {"repo": "acme/blog"}


def shell(command):
    return {"tool": "bash", "args": {"command": command}}


def printed(command, folder):
    done = subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, text=True)
    assert done.returncode
    return done.stdout + done.stderr


async def teach(guard, failing, error, *then, runs=3, **scope):
    for _ in range(runs):
        run = guard.run(**scope)
        run.record_step(**shell(failing), ok=False, output=error)
        for command in then:
            run.record_step(**shell(command), ok=True)
    assert await guard.settle()


def hinted(guard, command, error, **scope):
    hint = guard.run(**scope).record_step(**shell(command), ok=False, output=error)
    return hint and hint.remedy


@pytest.mark.parametrize("context", [{}, SHOP], ids=["fleet", "repository"])
async def test_another_runner_another_script_and_a_step_that_comes_first(guard, tmp_path, context):
    if not (shutil.which("npm") and shutil.which("make")):
        pytest.skip("needs npm and make")
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"test:unit": "true"}}))
    (tmp_path / "Makefile").write_text(
        f"check:\n\t@{sys.executable} -c 'import shop_pb2'\nbundle:\n\t@cat generated/schema.txt\n"
    )
    cases = [
        ("pytest", ["uv run pytest"], "use `uv run pytest` instead of pytest"),
        ("npm test", ["npm run test:unit"], "use `npm run test:unit` instead of `npm test`"),
        ("make check", ["make codegen", "make check"], "first run: make codegen"),
        ("make bundle", ["make codegen", "make bundle"], "first run: make codegen"),
    ]
    for failing, then, fix in cases:
        error = printed("PATH=/nowhere; pytest" if failing == "pytest" else failing, tmp_path)
        await teach(guard, failing, error, *then, context=context)
        review = await guard.run(context=context).before_step(**shell(failing))
        assert [one.fix for one in review.warnings][:1] == [fix]
        assert hinted(guard, failing, error, context=context) == fix
    briefing = await guard.run(context=context).briefing()
    assert '"pytest: command not found". Use "uv run pytest".' in briefing.as_prompt()


async def test_runs_with_different_calls_agree_and_a_new_call_hears_it_once(guard):
    for script in "a.py", "b.py":
        assert hinted(guard, "python new.py", NO_YAML) is None
        command = f"python {script}"
        await teach(guard, command, NO_YAML, "pip install pyyaml", command, runs=1)
    run, new = guard.run(), shell("./report --all")
    hint = run.record_step(**new, ok=False, output=NO_YAML)
    assert 'from 2 runs: "first run: pip install pyyaml"' in hint.as_prompt()
    assert run.record_step(**new, ok=False, output=NO_YAML) is None
    assert hinted(guard, "./report --all", NO_YAML.replace("yaml", "rich")) is None
    assert hinted(guard, "pip install pyyaml && ./report", NO_YAML) is None


async def test_a_remedy_and_its_own_words_stay_in_their_repository(guard):
    error = "make: *** No rule to make target 'assets'.  Stop."
    await teach(guard, "make assets", error, "cd storefront && make assets", context=SHOP)
    await teach(guard, "pytest", NO_YAML, "uv run pytest", context=SHOP)
    for command, output in ("make assets", error), ("pytest", NO_YAML):
        await teach(guard, command, output, context=BLOG)
        assert hinted(guard, command, output, context=SHOP)
        assert hinted(guard, command, output, context=BLOG) is None
        review = await guard.run(context=BLOG).before_step(**shell(command))
        assert review.warnings and not any(one.fix for one in review.warnings)
    assert hinted(guard, "make assets", error, context=SHOP) == "first run: cd storefront"
    assert "storefront" not in (await guard.run(context=BLOG).briefing()).as_prompt()


async def test_a_subjects_words_are_not_in_a_hint(guard):
    await teach(guard, "./start", NO_YAML, "make zanzibar", "./start", subject="ngozi")
    assert "zanzibar" not in (hinted(guard, "./start", NO_YAML, subject="ada") or "")
    assert "zanzibar" not in (await guard.run().briefing()).as_prompt()


async def test_a_hazard_is_hinted_only_once_it_is_approved(guard, operator):
    error = "bash: jq: command not found"
    await teach(guard, "jq . a.json", error, "sudo apt-get install -y jq", "jq . a.json")
    lesson = operator("lessons", "list")[0]["lesson_id"]
    for ruling, fix in [
        (None, None),
        ("approve-fix", "first run: sudo apt-get install -y jq"),
        ("remove-fix", None),
    ]:
        if ruling:
            operator("lessons", ruling, lesson)
        assert await guard.settle()
        assert hinted(guard, "cat b.json | jq .name", error) == fix


async def test_no_hint_repeats_the_error_or_speaks_of_a_finding(guard):
    stated = "error: `jobs list` has no --match. Use `ctl search jobs <text>` instead."
    await teach(guard, "ctl jobs list --match a", stated, "ctl search jobs a")
    assert "ctl search jobs" in (await guard.run().briefing()).as_prompt()
    assert hinted(guard, "ctl jobs list --match b", stated) is None
    finding = "Would reformat: a.py\n1 file would be reformatted"
    await teach(guard, "make check", finding, "make fmt", "make check")
    assert hinted(guard, "make check", finding) is None


async def test_a_swap_is_hinted_only_to_a_call_that_holds_what_it_replaces(guard):
    def asking(field):
        return f"ctl jobs --json {field}", f'Unknown field: "{field}"'

    await teach(guard, *asking("startTime"), asking("start_time")[0])
    assert hinted(guard, *asking("startTime")) == "use start_time instead of startTime"
    assert hinted(guard, *asking("endDate")) is None


async def test_a_passing_error_is_hinted_only_during_an_incident(guard):
    call, error = "curl -f https://api.example/v1/rates", "curl: (22) returned error: 503"

    def hint():
        return guard.run().record_step(**shell(call), ok=False, output=error)

    assert hint() is None
    for _ in range(30):
        guard.run().record_step(**shell(call), ok=True)
    await teach(guard, call, error, runs=8)
    assert (hint().kind, hint().remedy) == ("transient", None)
