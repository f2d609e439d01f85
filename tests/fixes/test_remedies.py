"""Each kind of remedy, mined from what real programs print where they are installed."""

import shutil
import sqlite3
import subprocess

import pytest

from forewarn_shared.actions import parse_call
from forewarn_shared.fixes import RunStep, mine_fixes
from forewarn_shared.fixes.agreement import UNEXPLAINED, remedies_by_cause

MAKEFILE = """check:
\t@cat generated/schema.txt
codegen:
\t@mkdir generated && echo ok > generated/schema.txt
other:
\t@true
"""


def call(tool, error=None, /, output="", scope="", **args):
    return RunStep(parse_call(tool, args), error is None, error or output, scope)


def sh(command, error=None, scope=""):
    return call("bash", error, scope=scope, command=command)


def texts(*steps):
    return [fix.text for fix in mine_fixes(steps)]


@pytest.fixture
def run(tmp_path):
    def ran(command, needs="sh", scope=""):
        if not shutil.which(needs):
            pytest.skip(f"{needs} is not installed")
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        action = parse_call("bash", {"command": command})
        return RunStep(action, not done.returncode, done.stdout + done.stderr, scope)

    return ran


def test_a_task_that_must_come_first(run, tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    failed, made, worked = (run(f"make {one}", "make") for one in ("check", "codegen", "check"))
    assert texts(failed, run("ls"), made, worked) == ["first run: make codegen"]
    # With anything else in between, the task may have had nothing to do with it.
    assert texts(failed, call("Edit", file_path="a.py"), made, worked) == []
    assert texts(failed, run("make other"), made, worked) == []
    assert texts(failed, made) == []


def test_the_folder_to_run_in_is_named_to_its_own_repository_only(run, tmp_path):
    (tmp_path / "ledger").mkdir()
    (tmp_path / "ledger/Makefile").write_text(MAKEFILE)
    steps = [run(one, "make", "repo=a") for one in ("make other", "cd ledger && make other")]
    (fix,) = mine_fixes(steps)
    assert (fix.text, fix.reach) == ("first run: cd ledger", "scope")
    assert texts(*(RunStep(one.action, one.ok, one.output) for one in steps)) == []


def test_a_variable_is_named_without_its_value(run, tmp_path):
    (tmp_path / "start.sh").write_text(': "${SHOP_TOKEN:?is not set}"')
    failed = run("bash start.sh", scope="repo=a")
    for setting in ("SHOP_TOKEN=plum bash start.sh", "export SHOP_TOKEN=plum; bash start.sh"):
        assert texts(failed, run(setting, scope="repo=a")) == [
            "set the environment variable SHOP_TOKEN"
        ]


def test_what_a_project_names_in_its_own_way(run, tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "seed.sh").write_text("echo 1 > rates.csv")
    (tmp_path / "start.sh").write_text('cat "${RATES_FILE:?is not set}"')

    def found(*commands):
        return texts(*(run(one, "make", "repo=a") for one in commands))

    assert found("make test", "make other") == ["use `make other` instead of `make test`"]
    assert found("make test", "make codegen") == []
    assert found("cat rates.csv", "sh seed.sh", "cat rates.csv") == ["first run: sh seed.sh"]
    assert found("nosuchtool rates.csv", "sh seed.sh rates.csv") == [
        "use `sh seed.sh` instead of nosuchtool"
    ]
    assert found("bash start.sh", "RATES_FILE=rates.csv bash start.sh") == [
        "set the environment variable RATES_FILE=rates.csv"
    ]


def test_a_way_out_that_the_error_states(run):
    run("git init -q", "git")
    assert texts(run("git stauts"), run("git status"))[0].startswith("use status instead of ")
    error = "error: `jobs list` has no --match. Use `ctl search jobs <text>` instead."
    assert texts(sh("ctl jobs list --match a", error), sh("ctl search jobs a")) == [
        "use `ctl search jobs` instead of `ctl jobs list`"
    ]
    assert texts(sh("ctl jobs list --match a", error), sh("ctl jobs list")) != [
        "use `ctl search jobs` instead of `ctl jobs list`"
    ]
    assert texts(call("find_user", "Deprecated: use list_users instead."), call("list_users")) == [
        "use list_users instead of find_user"
    ]


def no(program):
    return f"bash: {program}: command not found"


NO_MODULE = "ModuleNotFoundError: No module named 'shop'"
FAILING = "FAILED tests/test_a.py::test_total - assert 1 == 2\n1 failed, 3 passed in 0.1s"


@pytest.mark.parametrize(
    ("before", "error", "after", "new", "old"),
    [
        ("pytest -q", no("pytest"), "uv run pytest", "`uv run pytest`", "pytest"),
        ("pytest a", NO_MODULE, "python -m pytest a", "`python -m pytest`", "pytest"),
        ("pytest", NO_MODULE, ".venv/bin/pytest", ".venv/bin/pytest", "pytest"),
        ("python a.py", NO_MODULE, "poetry run python a.py", "`poetry run python`", "python"),
        ("uv run pytest", no("uv"), "pytest", "pytest", "`uv run pytest`"),
        ("pytest", no("pytest"), "make test", "`make test`", "pytest"),
        ("gradle test", no("gradle"), "./gradlew test", "`./gradlew test`", "`gradle test`"),
        ("npm install", "EUNSUPPORTEDPROTOCOL", "pnpm install", "`pnpm install`", "`npm install`"),
        ("wget a.example/b", no("wget"), "curl -O a.example/b", "`curl -O`", "wget"),
        ("rg total src", no("rg"), "grep -rn total src", "`grep -rn`", "rg"),
        ("pytest", FAILING, "uv run pytest tests/test_b.py", None, None),
        ("pytest", no("pytest"), "uv run pytest --version", None, None),
        ("npm test", FAILING, "npm run test:unit", None, None),
        ("npm test", 'npm error Missing script: "test"', "npm run build", None, None),
        ("python a.py", NO_MODULE, "uv run python b.py", None, None),
        ("ruff check", no("ruff"), "flake8", None, None),
        ("jq . a.json", no("jq"), "ls -l a.json", None, None),
    ],
)  # fmt: skip
def test_another_runner_or_program_counts_if_it_does_the_same_job(before, error, after, new, old):
    assert texts(sh(before, error), sh(after)) == ([f"use {new} instead of {old}"] if new else [])


def test_a_runner_gets_no_credit_for_an_edit():
    steps = [sh("pytest", FAILING), call("Edit", file_path="a.py"), sh("uv run pytest")]
    assert texts(*steps) == []


def test_one_runner_is_one_remedy_whatever_it_ran():
    first, second = (
        mine_fixes([sh(command, NO_MODULE), sh(f"uv run {command}")])[0]
        for command in ("pytest", "python a.py")
    )
    assert (first.cause, first.key) == (second.cause, second.key)


def test_an_install_counts_though_the_script_has_changed_or_fails_further_on():
    failed = sh("python -c 'import yaml; a'", "ModuleNotFoundError: No module named 'yaml'")
    for proof in sh("python b.py"), sh(failed.action.script, "NameError: name 'a' is not defined"):
        assert texts(failed, sh("pip install pyyaml"), proof) == ["first run: pip install pyyaml"]
        assert texts(failed, sh("pip install rich"), proof) == []


def test_a_read_that_the_error_asks_for():
    def edit(error, text):
        return call("Edit", error, file_path="src/a.py", old_string=text)

    read = call("Read", file_path="src/a.py")
    unread = "File has not been read yet. Read it first before writing to it."
    assert texts(edit(unread, "a"), read, edit(None, "b")) == ["first call: Read(file_path=<path>)"]
    assert texts(edit("String to replace not found in file.", "a"), read, edit(None, "b")) == []


def test_signing_in_is_found_and_waits_for_approval():
    failed = call("list_orders", "Not authenticated", page=1)
    (fix,) = mine_fixes([failed, call("login", user="ada"), call("list_orders", page=2)])
    assert (fix.text, fix.hazard) == ("first call: login(user=<value>)", "gets round a denial")


def test_a_lookup_counts_if_the_value_that_worked_came_from_it():
    failed = call("post", "channel_not_found: general", channel="general", text="hi")
    worked = call("post", channel="C024BE", text="hi")
    assert texts(failed, call("list_channels", output='[{"id": "C024BE"}]'), worked) == [
        "look up the real channel first: list_channels()"
    ]
    assert texts(failed, call("list_channels", output="[]"), worked) == []


@pytest.mark.parametrize("encoded", [False, True])
def test_a_field_that_the_same_call_lacked(encoded):
    def get(error, page):
        return call("get_page", error, page=str(page).replace("'", '"') if encoded else page)

    failed = get("Page p-17 not found", {"id": "p-17"})
    assert texts(failed, get(None, {"id": "p-17", "space": {"key": "Ngozi"}})) == [
        "pass argument page as {id, space: {key}}"
    ]
    assert texts(failed, get(None, {"id": "p-18", "space": {"key": "Ngozi"}})) == []
    named = get("Page p-17 not found in any space", {"id": "p-17"})
    assert texts(named, get(None, {"id": "p-18", "space": {"key": "Ngozi"}})) == []


def test_another_tool_stands_in_only_for_one_that_cannot_do_the_job():
    other = call("read_lines", path="data/big.csv")
    assert texts(call("read_file", "The file is too large", path="data/big.csv"), other) == [
        "use read_lines instead of read_file"
    ]
    assert texts(call("read_file", "The file is too large", path="data/old.csv"), other) == []
    assert texts(call("read_file", "Invalid encoding", path="data/big.csv"), other) == []
    assert texts(call("write_file", "The file is too large", path="data/big.csv"), other) == []


def test_real_names_in_a_database():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t_cst (c_nm, c_twn)")

    def sql(query):
        try:
            return call("sql", output=str(database.execute(query).fetchall()), query=query)
        except sqlite3.Error as error:
            return call("sql", str(error), query=query)

    assert texts(
        sql("SELECT name FROM customers WHERE town = 'Kano'"),
        sql("SELECT name FROM sqlite_master"),
        sql("SELECT name FROM t_cst WHERE town = 'Kano'"),
        sql("PRAGMA table_info(t_cst)"),
        sql("SELECT c_nm FROM t_cst WHERE c_twn = 'Kano'"),
    ) == [
        "look up the real table names first: SELECT name FROM sqlite_master",
        "use table t_cst instead of customers",
        "look up the real column names first: PRAGMA table_info(<table>)",
        "use column c_nm instead of name in table t_cst",
    ]
    database.close()


def test_a_field_in_another_spelling():
    failed = sh("""python -c "print(load()['startTime'])" """, "KeyError: 'startTime'")
    assert texts(failed, sh("""python -c "a = load(); print(a['start_time'])" """)) == [
        "use start_time instead of startTime"
    ]


def rows(text, runs, **fields):
    row = {"error": 1, "key": hash(text), "text": text, "kind": "change", "at": 0, "subject": 0}
    row |= {"source": "a", "scope": "", "reach": None, "hazard": None, "unexplained": False}
    return [row | fields | {"run": run} for run in runs]


def agreed(found):
    return {(one.text, one.scope): one for one in remedies_by_cause(found).get(1, [])}


def test_a_remedy_is_the_fleets_only_once_several_scopes_have_found_it():
    found = rows("use pnpm", "12", scope="repo=a")
    assert list(agreed(found)) == [("use pnpm", "repo=a")]
    assert agreed(found + rows("use pnpm", "3", scope="repo=b"))["use pnpm", ""].runs == 3


def test_a_lookup_yields_to_the_real_name_unless_that_is_rare():
    exact = rows("use b", "12")
    assert ("look", "") not in agreed(exact + rows("look", "1234", reach="fallback"))
    assert ("look", "") in agreed(exact + rows("look", "1234567", reach="fallback"))


def test_an_unexplained_install_needs_a_second_source_and_a_refusal_holds_for_the_cause():
    found = rows("install", "12", unexplained=True)
    assert agreed(found)["install", ""].hazard == UNEXPLAINED
    found += rows("install", "3", unexplained=True, source="b")
    assert agreed(found)["install", ""].hazard is None
    assert not agreed(found + rows("install", "4", refused=True))


@pytest.mark.parametrize("step", ["git push origin main", "npm publish", "terraform apply"])
def test_a_stated_way_out_that_reaches_beyond_the_machine_waits_for_approval(step):
    failed = sh("make check", f"error: not configured. Run `{step}` first")
    [fix] = mine_fixes([failed, sh(step), sh("make check")])
    assert fix.hazard == "sends or publishes"


def test_a_go_module_that_is_missing():
    failed = sh("go test ./...", "no required module provides package example.org/a/b")
    assert texts(failed, sh("go mod tidy"), sh("go test ./...")) == ["first run: go mod tidy"]
