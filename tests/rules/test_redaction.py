import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn_shared.privacy.redaction import REDACTED, redact_text, redact_value, secrets_in

# Put together here, so that secret scanners find nothing in this file.
RANDOM = "q7Zk" + "2mXp9Lw4Tb8Rv1Nc6Hy3Jd5Fg0Sa7Ue2"
PASSWORD = "tr0ub" + "4dor!x"
KEY_LINE = "MIIE" + RANDOM + RANDOM[:24]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "secret",
    [
        *(
            start + RANDOM
            for start in ("sk-", "sk-ant-", "ghp_", "xoxb-", "AIza", "sk_live_", "hf_")
        ),
        "AKIA" + RANDOM[:16].upper(),
        f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
        "4111 1111 " + "1111 1111",
        "37828224" + "6310005",
    ],
)
def test_a_secret_is_known_by_its_shape(secret):
    assert redact_text(f"rejected {secret}, sorry") == f"rejected {REDACTED}, sorry"


@pytest.mark.parametrize(
    "place",
    [
        "postgres://app:@@@db:5432/shop",
        "redis://:@@@cache",
        "export DB_PASSWORD=@@ && make",
        "PGPASSWORD='@@' psql",
        '{"client_secret": "@@", "n": 1}',
        '{\\"apiKey\\": \\"@@\\"}',
        "db:\n  password: @@\n  port: 1",
        "connect(user='app', password='@@')",
        "Server=db;Pwd=@@;Database=shop",
        "https://shop.example/?access_token=@@&page=2",
        "deploy --password @@ --yes",
        "deploy --api-key=@@",
        "mysql -u root -P3306 -p@@ shop",
        "curl -s -u app:@@ https://shop.example",
        "sshpass -p @@ ssh host",
        "docker login -u app -p @@",
        "redis-cli -a @@ ping",
        "CREATE USER app IDENTIFIED BY '@@';",
        "ALTER ROLE app WITH PASSWORD '@@';",
    ],
)
def test_a_password_is_known_by_its_place(place):
    text = place.replace("@@", PASSWORD, 1)
    assert redact_text(text) == place.replace("@@", REDACTED, 1)
    assert secrets_in(text) == [PASSWORD]


@pytest.mark.parametrize(
    "header", ["Authorization: Bearer ", "authorization: Basic ", "Set-Cookie: a=1; session="]
)
def test_headers_lose_their_credentials(header):
    assert RANDOM[:12] not in redact_text(f"{header}{RANDOM}\nAccept: */*")
    assert redact_text(f"{header}{RANDOM}\nAccept: */*").endswith("\nAccept: */*")


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"a\n{BEGIN}\n{KEY_LINE}\n{END}\nb", f"a\n{REDACTED}\nb"),
        (f"a\n{BEGIN}\n{KEY_LINE}\nMII", f"a\n{REDACTED}"),
        (f"a\n{KEY_LINE}\n{KEY_LINE}\nAb==\n{END}\nb", f"a\n{REDACTED}\nb"),
        (f"a {KEY_LINE}\\n{KEY_LINE}\\n{END}", REDACTED),
    ],
)
def test_a_private_key_goes_even_when_cut_off(text, left):
    assert redact_text(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "mkdir -p build && ssh -p 22 host && mysql -p shop && docker run -u 1000:1000 app",
        "git checkout 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "password = read_password()\ntoken = self.token\nconnect(password=password)",
        "def login(password: str, token: Optional[str] = None):",
        "Invalid password: must be longer",
        "SyntaxError: unexpected token: else",
        "max_tokens=4096 key=name PWD=/srv/app",
        'export API_KEY="$OTHER_KEY" TOKEN=$(cat file)',
        "docker login --password-stdin registry",
        "order 4111111111111112 at 1718000000000, ratio 0.4111111111111111",
        "the bearer of the task-list-for-the-coming-week-and-more",
        "http://localhost:8080/users/a@b.example",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact_text(text) == text


@pytest.mark.parametrize("text", ["PASSWORD=open.sesame", "--secret a(b", "password: open_sesame"])
def test_a_password_that_resembles_code_goes_where_code_is_unlikely(text):
    assert redact_text(text).endswith(REDACTED)


def test_keys_decide_in_structured_data_and_the_original_is_kept():
    harmless = {"max_tokens": 5, "key": "region", "page_token": "abc", "has_password": True}
    args = {
        **harmless,
        "password": 1234,
        "headers": {"Authorization": "Bearer " + RANDOM},
        "env": [{"name": "API_KEY", "value": "plain"}],
        "argv": ["deploy", "--token", "short"],
    }
    before = copy.deepcopy(args)
    assert redact_value(args) == {
        **harmless,
        "password": REDACTED,
        "headers": {"Authorization": REDACTED},
        "env": [{"name": "API_KEY", "value": REDACTED}],
        "argv": ["deploy", "--token", REDACTED],
    }
    assert args == before
    assert set(secrets_in(args)) == {"1234", RANDOM, "Bearer " + RANDOM, "plain", "short"}


def test_data_that_holds_itself_is_cut_off():
    loop = []
    loop += [loop, loop]
    assert redact_value(loop) == [REDACTED, REDACTED]


PIECES = ["password", "token", "=", ": ", "'", '"', " ", "\n", "--", "://", "@", ":", "curl -u "]


@given(st.lists(st.sampled_from([*PIECES, PASSWORD, RANDOM, BEGIN, END, "İ", ")"])).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact_text(text)
    assert redact_text(once) == once
