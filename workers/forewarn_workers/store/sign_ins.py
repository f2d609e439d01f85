"""Who is signed in to the console. It is kept here because agents can write to Redis."""

import re
import secrets
from typing import Literal

from forewarn_shared.hashing import token_hash
from forewarn_workers.store import api_keys
from forewarn_workers.store.api_keys import ApiKey
from forewarn_workers.store.database import Transaction

# A ticket is what a sign-in link carries, and is traded once for a cookie.
Kind = Literal["cookie", "ticket"]
LIFE: dict[Kind, int] = {"cookie": 12 * 3600, "ticket": 3600}

_SECRET = re.compile(r"[0-9a-f]{48}")


async def begin(tx: Transaction, key: ApiKey, kind: Kind, now: float) -> str:
    """The secret, of which only a hash is kept."""
    secret = secrets.token_hex(24)
    await tx.run("DELETE FROM sign_ins WHERE expires_at <= :now", now=now)
    await tx.run(
        "INSERT INTO sign_ins VALUES (:namespace, :hash, :kind, :key, :expires_at)",
        namespace=key.namespace,
        hash=token_hash(secret),
        kind=kind,
        key=key.id,
        expires_at=now + LIFE[kind],
    )
    return secret


async def find(tx: Transaction, secret: str, kind: Kind, now: float) -> ApiKey | None:
    """The key behind it, unless that or its source has been revoked since."""
    if not _SECRET.fullmatch(secret):
        return None
    rows = await tx.rows(
        f"""{api_keys.IN_FORCE}
            AND (namespace, id) IN (SELECT namespace, api_key FROM sign_ins s
                                    WHERE s.hash = :hash AND kind = :kind AND expires_at > :now)""",
        hash=token_hash(secret),
        kind=kind,
        now=now,
    )
    return next((key for row in rows if (key := ApiKey(*row)).role == "operator"), None)


async def end(tx: Transaction, secret: str) -> bool:
    """Of two who end the same one, only the first is told `True`."""
    return bool(await tx.run("DELETE FROM sign_ins WHERE hash = :hash", hash=token_hash(secret)))
