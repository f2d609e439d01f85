import contextlib
import re
import time

import httpx2
import pytest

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
