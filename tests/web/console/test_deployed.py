"""The console as a team runs it: for days, behind nginx with TLS, and on two web workers."""

import contextlib
import shutil
import signal

import pytest

from browsing import expect, go, press
from deployment.probing import certificate_in, free_port, need
from forewarn_shared.settings import Settings
from forewarn_workers.local.process import Child, own_account
from forewarn_workers.local.stack import WorkerProcess
from forewarn_workers.web.console.link import sign_in_path
from forewarn_workers.web.listening import address, listen

NGINX = """daemon off; master_process off; pid {folder}/pid; error_log stderr notice; events {{}}
http {{
  log_format served $upstream_addr; access_log {folder}/served served;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream web {{ server {first}; server {second}; }}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
    location / {{ proxy_pass http://web; proxy_set_header Host $http_host; }}
  }}
}}"""


@pytest.fixture
def let_pass(services, namespace):
    async def hours(count):
        async with services.database.statements() as tx:
            sql = "UPDATE sign_ins SET expires_at = expires_at - :by WHERE namespace = :name"
            await tx.run(sql, by=count * 3600.0, name=namespace)

    return hours


async def test_a_link_expires_after_an_hour(services, namespace, open_page, api, let_pass):
    services.settings = services.settings.model_copy(update={"namespace": namespace})
    links = [api + await sign_in_path(services, "operator:ops") for _ in range(2)]
    await let_pass(0.9)
    early = await open_page(links[0])
    await press(early, "Sign in")
    await expect(early.get_by_role("heading", level=1)).to_have_text("Overview")

    await let_pass(0.2)
    late = await open_page(links[1])
    late.expected.append(403)
    await press(late, "Sign in")
    await expect(late.get_by_role("alert")).to_contain_text("has expired")


async def test_a_form_sent_after_the_sign_in_has_expired_changes_nothing_and_says_so(
    page, let_pass, new_key
):
    await let_pass(11.9)
    await go(page, "Controls")
    await let_pass(0.2)
    await page.locator("button[value=off]").click()
    await expect(page.get_by_role("alert")).to_contain_text("nothing was changed")
    await page.get_by_label("Operator key").fill(await new_key())
    await press(page, "Sign in")
    await go(page, "Controls")
    await expect(page.get_by_role("button", pressed=True)).to_contain_text("Up to clients")


@pytest.fixture
def proxied(stack, api, tmp_path):
    """Gives the proxy's address and the second worker. Requests go to each worker in turn."""
    need(shutil.which("nginx"), "nginx on PATH")
    with contextlib.ExitStack() as held:
        listener = held.enter_context(listen(Settings(http_port=0)))
        worker = WorkerProcess(stack.settings, ["web"], listener)
        held.callback(worker.stop)
        worker.wait_until_ready()
        (key, certificate), port, log = certificate_in(tmp_path), free_port(), tmp_path / "log"
        first, second = (one.removeprefix("http://") for one in (api, address(listener)))
        files = {"folder": tmp_path, "key": key, "certificate": certificate}
        written = tmp_path / "nginx.conf"
        written.write_text(NGINX.format(first=first, second=second, port=port, **files))
        # Or the port would go on taking connections once its worker has stopped.
        listener.close()
        command = ["nginx", "-e", "stderr", "-c", written]
        nginx = Child("nginx", command, account=own_account(), log=log, stop_signal=signal.SIGTERM)
        held.callback(nginx.stop)
        nginx.wait_until((tmp_path / "pid").exists)
        yield f"https://127.0.0.1:{port}", worker


async def test_one_sign_in_and_its_forms_work_through_tls_on_either_worker(
    proxied, open_page, new_key, operator, tmp_path
):
    site, second = proxied
    page = await open_page(site, await new_key(), ignore_https_errors=True)
    [cookie] = await page.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"]

    await go(page, "Controls")
    form = page.locator("form.switch")
    sent = await form.evaluate("form => Object.fromEntries(new FormData(form))")
    await page.locator("button[value=shadow]").click()
    await expect(page.get_by_role("status")).to_contain_text("now shadow")
    assert page.url == f"{site}/console/controls"
    for _ in range(2):
        again = await page.request.post(
            f"{site}/console/controls/mode", form=sent | {"mode": "shadow"}, max_redirects=0
        )
        assert again.status == 303
    assert [one["action"] for one in operator("audit")].count("mode_set") == 1
    assert len(set((tmp_path / "served").read_text().split())) == 2

    second.stop()
    await go(page, "Overview")
    await press(page, "Sign out")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
