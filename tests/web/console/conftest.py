import asyncio
import contextlib
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import httpx2
import pytest
from playwright.async_api import async_playwright

from browsing import expect
from forewarn_workers.store import access


@pytest.fixture
def new_key(services, namespace):
    async def make(source="ops", role="operator", name=namespace):
        async with services.database.transaction() as tx:
            _, token = await access.create(tx, name, source, role, at=time.time(), actor="test")
        return token

    return make


class Console(httpx2.AsyncClient):
    async def text(self, path, **query):
        response = await self.get(f"/console{path}", params=query)
        assert response.status_code == 200, response.text
        return response.text

    async def form_token(self):
        return re.search(r'name="form_token" value="(\w+)"', await self.text("/try"))[1]

    async def submit(self, path, **fields):
        fields["form_token"] = await self.form_token()
        return await self.post(f"/console{path}", data=fields, follow_redirects=True)


@pytest.fixture
async def visitor(api):
    """Makes a client with its own cookies, signed in if it is given a token."""
    async with contextlib.AsyncExitStack() as opened:

        async def make(token=None):
            client = Console(base_url=api, timeout=60, trust_env=False)
            await opened.enter_async_context(client)
            if token:
                response = await client.post("/console/sign-in", data={"key": token})
                assert response.status_code == 303, response.text
            return client

        yield make


@pytest.fixture
async def console(visitor, new_key):
    return await visitor(await new_key())


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of one browser for all tests. Each has its own event loop, and so connects."""
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    profile = tmp_path_factory.mktemp("chromium")
    flags = "headless no-sandbox no-first-run disable-gpu disable-dev-shm-usage hide-scrollbars"
    flags += " disable-background-networking disable-component-update remote-debugging-port=0"
    # Back must ask for the page again, as it does once a browser has dropped its copy.
    flags += " disable-back-forward-cache"
    command = [program, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as browser:
        try:
            said, deadline = profile / "DevToolsActivePort", time.monotonic() + 120
            while len(lines := said.read_text().split() if said.exists() else []) < 2:
                assert browser.poll() is None and time.monotonic() < deadline, "no chromium"
                time.sleep(0.05)
            yield f"ws://127.0.0.1:{lines[0]}{lines[1]}"
        finally:
            browser.terminate()


@pytest.fixture
async def open_page(chromium):
    """Opens an address with cookies of its own, and with a key signs in by keyboard.

    A request to elsewhere fails the test. So does any complaint of the browser's, other than of
    a status in the page's list `expected`.
    """
    complaints = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium, timeout=120_000)

        async def make(address, key=None, **options):
            page = await (await browser.new_context(**options)).new_page()
            page.set_default_timeout(60_000)
            page.expected, site = [422], "/".join(address.split("/")[:3])

            def on_message(message):
                excused = any(f"status of {one}" in message.text for one in page.expected)
                if message.type == "error" and not excused:
                    complaints.append(message.text)

            page.on("console", on_message)
            page.on("request", lambda one: one.url.startswith(site) or complaints.append(one.url))
            await page.goto(address)
            if key:
                await expect(page.get_by_label("Operator key")).to_be_focused()
                await page.keyboard.insert_text(key)
                await page.keyboard.press("Enter")
                await expect(page.get_by_role("heading", level=1)).to_have_text("Overview")
            return page

        yield make
        # It closes this test's pages, and leaves the browser running.
        await browser.close()
    assert complaints == []


@pytest.fixture
async def page(open_page, api, new_key):
    """Signed in to the test's namespace."""
    return await open_page(api, await new_key())


@pytest.fixture
async def replayed(operator):
    runs = Path(__file__).with_name("runs.jsonl")
    return await asyncio.to_thread(operator, "replay", runs, "--drift")
