import re

import pytest

from forewarn_shared.templates import call_template, error_template, prose_template


def leaked(template, private):
    shown = re.findall(r"[^\W_]+", re.sub(r"<\w+(:\w+:\w+)?>", " ", template).casefold())
    return set(shown) & set(re.findall(r"[^\W_]+", private.casefold()))


@pytest.mark.parametrize(
    "private",
    [
        "Ngozi Okafor",
        "ngozi okafor",
        "NGOZI",
        "Will Price",
        "mark long",
        "Hope Field",
        "山田太郎",
        "Пётр Ильин",
        "प्रिया",
        "O'Brien-Adeyemi",
        "ngozi_okafor_4471",
        "will.page@shop.example",
        "+44 20 7946 0958",
        "1987-03-14",
        "14 May 1987",
        "12 Main Street",
        "GB29NWBK60161331926819",
        "ZQWXKP",
        "1,204.50",
    ],
)
@pytest.mark.parametrize(
    "place",
    [
        "Error: no booking for @ was found",
        "Error: customer '@' is suspended",
        '{"error": "no match for @", "rows": [{"holder": "@"}]}',
        "Invalid option: @ (status: @)",
        "| 7 | @ | active |",
        "Key (holder)=(@) already exists.",
        "cannot open '/home/@/notes.txt'",
        "GET https://crm.test/users/@?q=@ failed",
    ],
)
def test_personal_details_never_survive_in_an_error(private, place):
    output = place.replace("@", private)
    for args in ({}, {"holder": private.swapcase()}):
        assert not leaked(error_template("lookup", args, output), private)


@pytest.mark.parametrize(
    "args",
    [
        {"command": "grep -r okafor /srv/okafor/okafor.csv > okafor.txt"},
        {"command": "mysql -uokafor --user okafor --name=okafor"},
        {"command": "curl https://okafor.example/users/okafor?who=okafor"},
        {"command": "git checkout okafor; ssh okafor@host; echo (okafor) 'okafor"},
        {"command": "pip install -r okafor --target /home/okafor"},
        {"command": "Okafor wants a refund"},
        {"command": ["mail", "-s", "hello; okafor", "okafor"]},
        {"sql": 'SELECT * FROM t WHERE a = "okafor" OR b = okafor OR c IN (x, okafor) /* okafor'},
        {"sql": "INSERT INTO t VALUES ('it''s okafor', $$okafor$$, okafor)"},
        {"sql": "CREATE USER okafor"},
        {"sql": "SELECT a FROM t WHERE b = 'it\\'s okafor, o\\'k' AND c <> okafor#okafor"},
        {"sql": "Ask okafor"},
        {"command": "echo 'hello; okafor --now"},
        {"command": 'echo "hello\nokafor'},
        {"command": "echo `date; ls) okafor"},
        {"command": "cat <<END\nokafor\n"},
        {"command": "cat <<< okafor; case $1 in okafor) ls;; esac; okafor() { ls; }"},
        {"command": "ssh host 'okafor now'; docker exec db okafor; uv run okafor"},
        {"command": "WHO=okafor; $WHO; git $WHO; pip install $WHO"},
        {"query": "Select a gift from Okafor"},
        {"path": "C:\\Users\\okafor\\main.py"},
        {"Okafor": 1, "seats": {"okafor": "4A"}},
    ],
)
def test_a_name_survives_neither_in_a_call_nor_in_its_echo(args):
    assert "okafor" not in call_template("tool", args).lower()
    for output in (str(args), 'column "okafor" does not exist', "sh: okafor: not found"):
        assert "okafor" not in error_template("tool", args, output).lower()


@pytest.mark.parametrize(
    "output",
    [
        "patient varnhagen(new) has no record",
        "the seat of varnhagen(90210) is taken",
        "member 'varnhagen' is not recognized",
        "class 'varnhagen-piano' has no seats",
    ],
)
def test_a_name_is_not_taken_for_code(output):
    assert "varnhagen" not in error_template("lookup", {}, output)


def test_free_text_of_ordinary_words_is_masked_where_it_is_echoed():
    args = {"body": "my payment is overdue and the bank closed my account"}
    output = "Could not send: MY PAYMENT IS OVERDUE and the bank closed my"
    assert not leaked(error_template("send", args, output), args["body"])


def test_a_prose_step_and_its_error_hide_the_same_name():
    text = "cancel the order of ngozi okafor"
    assert prose_template(text) == "cancel the order of <value>"
    assert not leaked(error_template(None, {"text": text}, "Okafor has no order"), "okafor")


@pytest.mark.parametrize(
    "args", [{"surname": "okafor"}, {"q": "Okafor"}, {"q": "1987-03-14"}, {"q": "bo@x.example"}]
)
def test_values_that_a_dictionary_would_find_carry_no_hash(args):
    [value] = args.values()
    assert re.fullmatch(r"unknown <\w+>", error_template("lookup", args, f"unknown {value}"))
