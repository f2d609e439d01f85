import pytest

from forewarn_shared.settings import Settings
from forewarn_workers.web.console.gate import is_known_host
from forewarn_workers.web.console.link import sign_in_path
from forewarn_workers.web.console.routes import PAGES
from forewarn_workers.web.server import create_app
from support import teach


def routes(method):
    found = [route for page in PAGES for route in page.router.routes if method in route.methods]
    assert len(found) > 5
    return [route.path.replace("{lesson_id}", "0" * 16) for route in found]


async def test_no_page_or_form_answers_without_a_sign_in(visitor, new_key):
    stranger = await visitor()
    stranger.headers["Authorization"] = f"Bearer {await new_key()}"
    for method in "GET", "POST":
        for path in routes(method):
            response = await stranger.request(method, path)
            assert response.status_code == 303, path
            assert response.headers["location"].startswith("/console/sign-in")


async def test_only_an_operator_key_signs_in(visitor, new_key):
    client = await visitor()
    for token, why in (
        (await new_key(role="agent"), "an agent"),
        ("fwk_é", "unknown"),
        ("", "unknown"),
    ):
        response = await client.post("/console/sign-in", data={"key": token})
        assert response.status_code == 403 and why in response.text
        assert not client.cookies


async def test_the_cookie_is_not_the_key_and_is_kept_from_scripts(visitor, new_key):
    client, token = await visitor(), await new_key()
    origin = {"Origin": f"https://{client.base_url.netloc.decode()}"}
    response = await client.post("/console/sign-in", data={"key": f" {token}\n"}, headers=origin)
    cookie = response.headers["set-cookie"]
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/console"} <= set(cookie.split("; "))
    assert token.rpartition("_")[2][:20] not in cookie


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/console/lessons?q=git", "/console/lessons?q=git"),
        ("//elsewhere.example/console", "/console"),
        ("/console/../\\elsewhere.example", "/console"),
        ("/console?\r\nSet-Cookie: a=b", "/console"),
    ],
)
async def test_signing_in_leads_on_only_to_our_own_pages(visitor, new_key, wanted, reached):
    form = {"key": await new_key(), "next": wanted}
    response = await (await visitor()).post("/console/sign-in", data=form)
    assert response.headers["location"] == reached


async def test_revoking_the_key_ends_its_sign_in(visitor, new_key, operator):
    token = await new_key()
    console = await visitor(token)
    await console.text("/lessons")
    operator("keys", "revoke", token)
    assert (await console.get("/console/lessons")).status_code == 303


async def test_signing_out_ends_a_copied_cookie_too(console, visitor):
    copy = await visitor()
    copy.cookies.update(console.cookies)
    await copy.text("/lessons")
    await console.post("/console/sign-out")
    assert (await copy.get("/console/lessons")).status_code == 303


async def test_a_link_signs_in_once_and_looking_at_it_does_not_spend_it(
    services, namespace, visitor, operator
):
    services.settings = services.settings.model_copy(update={"namespace": namespace})
    await sign_in_path(services, "operator:ops")
    path, first, second = (
        await sign_in_path(services, "operator:ops"),
        await visitor(),
        await visitor(),
    )
    assert (await second.get(path)).status_code == 200 and not second.cookies
    form = {"ticket": path.partition("=")[2]}
    assert (await first.post("/console/sign-in", data=form)).status_code == 303
    assert namespace in await first.text("/lessons")
    assert "has been used" in (await second.post("/console/sign-in", data=form)).text
    assert [(key["source"], key["role"]) for key in operator("keys", "list")] == [
        ("ops", "operator")
    ]


async def test_every_form_needs_its_own_sign_ins_token_and_our_origin(console, visitor, new_key):
    own, other = await console.form_token(), await (await visitor(await new_key())).form_token()
    attempts = [
        ("", {}),
        ("é", {}),
        (other, {}),
        (own, {"Origin": "http://elsewhere.example"}),
        (own, {"Origin": "null"}),
        (own, {"Sec-Fetch-Site": "cross-site"}),
        (own, {"Sec-Fetch-Site": "same-site"}),
    ]
    for path in routes("POST"):
        for token, headers in attempts:
            response = await console.post(path, data={"form_token": token}, headers=headers)
            assert response.status_code == 403, (path, token, headers)
    for path in "/console/sign-in", "/console/sign-out":
        response = await console.post(path, data={"key": await new_key()}, headers=attempts[3][1])
        assert response.status_code == 403


async def test_a_foreign_host_is_refused_and_told_of_the_setting(console):
    for path in "/console/lessons", "/console/sign-in", "/console/style.css":
        response = await console.get(path, headers={"Host": "elsewhere.example"})
        assert response.status_code == 421 and "console_hosts" in response.text


def test_the_known_hosts_are_loopback_and_those_that_are_named():
    settings = Settings(console_hosts="Ops.Example, https://b.example:8443/", http_host="0.0.0.0")
    known = ["localhost:1", "127.0.0.1", "[::1]:8473", "ops.example:443", "b.example", "LOCALHOST."]
    foreign = ["", "0.0.0.0", "localhost.a.example", "127.0.0.1.example", "a.ops.example", "[", ","]
    assert [host for host in known + foreign if is_known_host(host, settings)] == known
    assert is_known_host("192.0.2.7:8473", Settings(http_host="192.0.2.7"))


async def test_every_answer_forbids_scripts_frames_and_caching(console):
    for path in "/console/lessons", "/console/sign-in", "/console/nowhere", "/console/facts?page=0":
        headers = (await console.get(path)).headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and headers["cache-control"] == "no-store"


async def test_a_key_sees_and_changes_only_its_namespace(
    guard, operator, visitor, new_key, namespace
):
    await teach(guard, agent="cloner", goal="Fetch the app")
    await guard.facts.write("git.mirror", "the mirror is down")
    [lesson] = operator("lessons", "list")
    neighbour = await visitor(await new_key(name=f"{namespace}-next-door"))
    for path in routes("GET"):
        text = (await neighbour.get(path, params={"namespace": namespace})).text
        assert not any(word in text for word in ("git clone", "cloner", "git.mirror")), path
    path = f"/lessons/{lesson['lesson_id']}"
    assert (await neighbour.get(f"/console{path}")).status_code == 404
    assert (await neighbour.submit(path, ruling="retire")).status_code == 422
    assert operator("lessons", "list") == [lesson]


async def test_the_console_is_no_part_of_the_described_api(services):
    assert all(path.startswith("/v1/") for path in create_app(services).openapi()["paths"])
