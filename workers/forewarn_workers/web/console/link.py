"""The way in for whoever runs `forewarn up`. They own its database, so they need show no key."""

import time

from forewarn_workers.runtime.services import Services
from forewarn_workers.store import access
from forewarn_workers.web.console.visit import url


async def sign_in_path(services: Services, actor: str) -> str:
    """It works once, for an operator key in the actor's name, which is made if there is none."""
    name, source, now = services.settings.namespace, actor.removeprefix("operator:"), time.time()
    async with services.database.transaction() as tx:
        usable = (
            key
            for key in await access.in_namespace(tx, name)
            if (key.source, key.role, key.revoked_at) == (source, "operator", None)
        )
        if (key := next(usable, None)) is None:
            key, _ = await access.create(tx, name, source, "operator", at=now, actor=actor)
        return url("/sign-in", ticket=await access.sign_in(tx, key, "ticket", now))
