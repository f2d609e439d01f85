import copy
import json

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
        # A sample of the shapes in gitleaks' rules.
        *(
            start + RANDOM
            for start in ("glptt-", "dp.pt.", "ATATT3", "sq0atp-", "pscale_pw_", "sha256~", "glsa_")
        ),
        "123456789:A" + RANDOM,
        "abc8Q~" + RANDOM[:32],
        "$2b$12$" + RANDOM,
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
        "MAIL_PASSWORD_EU=@@",
        "SMTP_PW=@@",
        "- name: MAIL_PASSWORD\n  value: @@\n- name: PORT\n  value: 25",
        '[{"value": "@@", "key": "apiToken"}]',
        '<add key="MailPassword" value="@@"/>',
        "<adminPassword>@@</adminPassword>",
        "passphrase: >-\n  @@",
        "putenv('MAIL_SECRET', '@@')",
        'api_key: str = "@@"',
        "PASSWORD=${PASSWORD:-@@}",
        "id,password,role\n7,@@,admin",
        "+--+--+\n| user | passwd |\n+--+--+\n| ana | @@ |",
        "kind: Secret\nstringData:\n  mail: @@\ntype: Opaque",
        "amqp://ana@corp.example:@@@queue/jobs",
        "ana:@@@unix(/run/db.sock)/shop",
        "Command '['sqlcmd', '-U', 'sa', '-P', '@@']' failed",
        "gpg --passphrase-fd 0 -d a.gpg <<EOF\n@@\nEOF",
        "queuectl -u ana -p @@ list",
        "could not reach ana:@@@db.example:5432",
        "ldapwhoami -D cn=ana -w @@",
        "htpasswd -nbB ana @@",
        "rabbitmqctl add_user ana @@",
        "printf '%s' @@ | sudo -S true",
        "gh auth login --with-token <<< @@",
        "kubectl create secret generic mail --from-literal=smtp=@@",
        "A temporary password was made for ana: @@",
    ],
)
def test_a_password_is_known_by_its_place(place):
    text = place.replace("@@", PASSWORD, 1)
    assert redact_text(text) == place.replace("@@", REDACTED, 1)
    assert secrets_in(text) == [PASSWORD]


@pytest.mark.parametrize(
    "place",
    [
        "echo '@@' | sudo -S make install",
        'printf "@@" | docker login -u ana --password-stdin',
        "docker login -u ana -p@@ registry",
        "fly secrets set MAILER=@@",
        "vault kv put kv/shop value=@@",
        "az keyvault secret set --name shop --value @@",
        "redis-cli ACL SETUSER ana on '>@@'",
        "SET PASSWORD FOR ana = '@@'",
        "INSERT INTO staff (name, since, password) VALUES ('ana, b', now(), '@@')",
        "A temporary password is generated for root@localhost: @@",
        "Password:\n@@\n",
        "Invalid API key: @@.",
    ],
)
def test_a_weak_password_goes_too(place):
    assert redact_text(place.replace("@@", "marigold7")) == place.replace("@@", REDACTED)


@pytest.mark.parametrize(
    "place",
    [
        "metrics push -t @@",
        "WEATHER=@@ ./report",
        "client = Mailer('@@')",
        "Your new key, shown only once:\n\n  @@",
        "https://chat.example/hooks/@@",
        "echo -n ana:@@ | base64",
    ],
)
def test_a_random_value_goes_where_a_credential_would_stand(place):
    assert redact_text(place.replace("@@", RANDOM)) == place.replace("@@", REDACTED)


@pytest.mark.parametrize(
    "args",
    [
        {"argv": ["mysqldump", "-u", "ana", "-p@@", "shop"]},
        {"command": "redis-cli", "args": ["-a", "@@", "ping"]},
        {"headers": [["Accept", "*/*"], ["X-Auth-Token", "@@"]]},
        {"element": "Password field", "text": "@@"},
        {"setting": "smtp_password", "value": "@@"},
        {"prompt": "Password:", "input": "@@"},
        {"Kennwort": "@@", "security_answer": "@@"},
        {"ParameterKey": "MailPassword", "ParameterValue": "@@"},
        {"mail_password_eu": "@@"},
    ],
)
def test_a_name_and_its_value_may_be_in_separate_fields(args):
    given, left = (json.loads(json.dumps(args).replace("@@", one)) for one in (PASSWORD, REDACTED))
    assert redact_value(given) == left


@pytest.mark.parametrize(
    "args",
    [
        {"token": "USDC", "to_token": "stETH", "amount": 5},
        {"token": "0x" + "a1B2" * 10},
        {"columns": ["password", "email", "api_key", "created_at"]},
        {"token_type": "bearer", "password_policy": "strict-2", "secret_name": "prod/db2"},
        {"document_id": RANDOM, "key": "5b0e7c1a-94d2-4c3e-8f6a-1d2e3f4a5b6c"},
        {"selector": "#email", "value": "ana1@corp.example"},
    ],
)
def test_harmless_fields_are_left_alone(args):
    assert redact_value(args) == args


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
        "Follow this link to choose a new password: https://example.com/reset",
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
        "fix the auth token check in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        f"login failed (request id: {RANDOM}) for cus_{RANDOM[:14]}",
        f"ssh-keygen made a key: ssh-ed25519 AAAA{RANDOM}",
        "swap --token USDC; TOKEN_LIMIT=4096 PASSWORD_MIN_LENGTH=12",
        "KeyError in Qwen2VLForConditionalGeneration, token 3 of auth_utils.py",
        "- name: LOG_LEVEL\n  value: debug2",
        "echo hello | sudo tee -a /etc/passwd; echo done | grep login",
        "--- PASS: TestLogin2 (0.00s), first_pass=done",
        "docker run -u node -p 8080:80 app",
        "lookup key in Sheet1!A12",
        "use --cookies for the authentication",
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


def test_a_password_as_people_choose_one_goes_after_a_sign_of_a_secret():
    chosen = "Harbour" + "42!"
    assert redact_text(f"login: ana / {chosen}") == f"login: ana / {REDACTED}"
    assert redact_text(f"Welcome to {chosen}") == f"Welcome to {chosen}"


def test_data_that_holds_itself_is_cut_off():
    loop = []
    loop += [loop, loop]
    assert redact_value(loop) == [REDACTED, REDACTED]


PIECES = ["password", "token", "=", ": ", "'", '"', " ", "\n", "--", "://", "@", ":", "curl -u "]


@given(st.lists(st.sampled_from([*PIECES, PASSWORD, RANDOM, BEGIN, END, "İ", ")"])).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redact_text(text)
    assert redact_text(once) == once
