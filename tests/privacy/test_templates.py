import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn_shared.templates import (
    call_template,
    error_signature,
    error_template,
    fill_template,
    prose_template,
)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("sudo apt-get install -y libpq-dev jq", None),
        ("python3 -m pip install --upgrade httpx==0.27.0", None),
        ("git push --force && docker compose up -d", None),
        ("which ffmpeg", None),
        ("git commit -m 'refund for Ngozi'", "git commit -m <value>"),
        ("cat /home/ngozi/tax.pdf | wc -l", "cat /home/<path>.pdf | wc -l"),
        (
            "sudo -u ngozi crm refund okafor --to=ng",
            "sudo -u <value> crm refund <value> --to=<value>",
        ),
        ("NAME=ngozi make # for Ngozi", "NAME=<value> make"),
        ("cat <<EOF\nngozi okafor\nEOF\nls", "cat << <value> ; ls"),
        ("bash -c 'grep ngozi x'", "bash -c 'grep <value>'"),
        ("timeout 60 make test 2>&1 | tail -3", "timeout <n> make test 2>&1 | tail <n>"),
        ("find . -exec sh -c 'rm ngozi' {} +", "find . -exec sh -c 'rm <value>' {} +"),
        ("for f in ngozi; do wc $f; done", "for <value> in <value> ; do wc $f ; done"),
        ("X=ngozi; $X $(which jq)", "X=<value> ; $X $( which jq )"),
        ('psql -c "DELETE FROM users WHERE id = 7"', 'psql -c "DELETE FROM users WHERE id = <n>"'),
    ],
)
def test_a_command_keeps_programs_flags_and_packages(command, shown):
    assert call_template("bash", {"command": command}) == f"bash(command={shown or command})"


def test_sql_keeps_its_schema_and_loses_its_literals():
    query = "SELECT c.surname FROM clients c WHERE town = 'Enugu' AND id IN (1, 2) -- Ngozi"
    assert call_template("sql", {"query": query}) == (
        "sql(query=SELECT c.surname FROM clients c WHERE town = <value> AND id IN (<n>))"
    )


def test_a_call_keeps_argument_names_but_not_keys_that_are_data():
    args = {"order_id": "A-1", "shares": {"ngozi": 2, "bo@x.example": 3}, "items": [{"sku": "x"}]}
    assert call_template("split", args) == (
        "split(order_id=<id>, shares={<id>=<n>}, items=[{sku=<value>}])"
    )


def test_prose_keeps_its_verbs():
    text = 'Refund $40 to Ngozi Okafor at ng@x.example with the note "for the team"'
    assert prose_template(text) == 'Refund $<n> to <name> at <email> with the note "<value>"'


@pytest.mark.parametrize(
    ("args", "output"),
    [
        ({"command": "ffprobe x"}, "bash: ffprobe: command not found"),
        ({"command": "./build.sh"}, "sh: zstd: not found\nexit code 127"),
        ({"command": "python x.py"}, "ModuleNotFoundError: No module named 'lxml.etree'"),
        ({"query": "SELECT surname FROM t"}, "Unknown column 'surname' in 'field list'"),
        ({}, 'ERROR: relation "invoices_eu" does not exist'),
        ({}, "TypeError: frob() missing a required positional argument: 'wibble'"),
        ({}, "AttributeError: 'NoneType' object has no attribute 'lower'"),
        ({}, "HTTP 429 Too Many Requests: the request will be retried"),
        ({}, '{"error": {"code": "card_declined", "message": "Your card was declined."}}'),
        ({}, "E: rm -rf failed; try --no-preserve-root"),
        ({}, "connect ECONNREFUSED"),
    ],
)
def test_the_wording_of_an_error_survives(args, output):
    assert error_template("tool", args, output) == output


def test_a_long_traceback_keeps_its_last_line():
    frames = "".join(
        f'  File "/app/a.py", line {n}, in step_{n}\n    go({n})\n' for n in range(300)
    )
    template = error_template("bash", {}, f"Traceback:\n{frames}ValueError: the queue is empty")
    assert template.endswith("ValueError: the queue is empty")
    assert len(template) <= 640


def test_the_telling_line_is_kept_however_many_lines_sound_like_errors():
    noise = [
        f"the {word} failed, " + "and it was not fine " * 9 for word in ("job", "task", "step")
    ]
    noise += [line.replace("fine", "good") for line in noise]
    cause = "ValueError: the queue is empty, so there is nothing for the worker to do"
    output = "\n".join(["start", cause, *noise])
    assert cause in error_template("bash", {}, output + "\n" + "=" * 70)


def signature(output, **args):
    return error_signature(error_template("tool", args, output))


def test_one_error_has_one_signature_whatever_its_values():
    assert signature("Order A-17 of Ngozi Okafor failed after 3.2s", order="A-17") == signature(
        "Order 99812 of Bo failed after 40ms", order="99812"
    )
    assert signature("cat: /tmp/a.txt: No such file") == signature("cat: /srv/b/c.md: No such file")
    assert signature('File "a.py", line 1, in f\nKeyError: 3') == signature(
        'File "b.py", line 9, in main\nKeyError: 8'
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("status 404", "status 500"),
        ("No module named 'lxml'", "No module named 'yaml'"),
        ("payment method not found", "payment method expired"),
    ],
)
def test_different_errors_have_different_signatures(one, other):
    assert signature(one) != signature(other)


def test_only_a_reader_that_holds_a_value_gets_it_back():
    output = "cat: ledger/q3-draft.txt: No such file or directory"
    template = error_template("bash", {"command": "cat ledger/q3-draft.txt"}, output)
    assert fill_template(template, {"command": "less ledger/q3-draft.txt"}) == output
    for args in ({}, {"command": "cat other.txt"}):
        assert fill_template(template, args) == "cat: <path>.txt: No such file or directory"


def test_text_that_looks_like_a_slot_restores_nothing():
    slot = error_template("find", {"query": "wombat"}, "wombat")
    assert fill_template(slot, {"query": "wombat"}) == "wombat"
    assert "wombat" not in fill_template(error_template("find", {}, slot), {"query": "wombat"})


PIECES = [*"'\"`\\/<>(){}|;$#=-.,: \n\0\ud800é名İ", "a", "Bo", "12", "SELECT ", "<<", "://", "name"]
TEXT = st.text() | st.lists(st.sampled_from(PIECES)).map("".join)
KEYS = st.sampled_from(["command", "sql", "path", "text"]) | TEXT
DATA = st.recursive(
    TEXT | st.none() | st.floats(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=5,
)


@given(st.dictionaries(KEYS, DATA, max_size=3), TEXT)
def test_any_input_gives_a_bounded_template_that_can_be_stored(args, text):
    error = error_template("tool", args, text + str(args))
    assert len(error) <= 640
    assert isinstance(error_signature(error), int)
    assert isinstance(fill_template(error, args), str)
    for template in (call_template(text, args), prose_template(text)):
        assert len(template) <= 300
        assert b"\0" not in (template + error).encode()
