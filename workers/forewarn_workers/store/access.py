"""Who may use the HTTP API and the console."""

import re
import secrets
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Column, Double, Index, LargeBinary, Text

from forewarn_shared.hashing import token_hash
from forewarn_workers.store import audit
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import revoked
from forewarn_workers.store.schema import table

# API keys. Only a hash of each is kept, and a revoked one stays, for the audit to refer to.


Role = Literal["agent", "operator"]

table(
    "api_keys",
    {"id": Text},
    {"hash": LargeBinary, "source": Text, "role": Text, "created_at": Double},
    Column("revoked_at", Double),
    Index("api_keys_by_hash", "hash"),
)
# Where keys are signed in to the console; see `sign_ins`.
table(
    "sign_ins",
    {"hash": LargeBinary},
    {"kind": Text, "api_key": Text, "expires_at": Double},
    Index("sign_ins_by_hash", "hash"),
)

# The id is part of the token, so that whoever finds a leaked token knows what to revoke.
_TOKEN = re.compile(r"fwk_[0-9a-f]{12}_[0-9a-f]{64}")
COLUMNS = "id, namespace, source, role, created_at, revoked_at"
_SOURCE_REVOKED = revoked("k.source", "NULL", "extract(epoch FROM now())", "k.namespace")
# The keys that open anything. While its source is revoked, an operator's counts as an agent's.
IN_FORCE = f"""SELECT id, namespace, source, CASE WHEN {_SOURCE_REVOKED} THEN 'agent' ELSE role END,
                      created_at FROM api_keys k WHERE revoked_at IS NULL"""


@dataclass(frozen=True)
class ApiKey:
    id: str
    namespace: str
    source: str
    role: Role
    created_at: float
    revoked_at: float | None = None


async def create(
    tx: Transaction, namespace: str, source: str, role: Role, *, at: float, actor: str
) -> tuple[ApiKey, str]:
    """The key and its token, which cannot be had again."""
    key = ApiKey(secrets.token_hex(6), namespace, source, role, at)
    token = f"fwk_{key.id}_{secrets.token_hex(32)}"
    await tx.run(
        f"""INSERT INTO api_keys ({COLUMNS}, hash)
            VALUES (:id, :namespace, :source, :role, :created_at, :revoked_at, :hash)""",
        **vars(key),
        hash=token_hash(token),
    )
    await _audit(tx, key, "key_created", at, actor)
    return key, token


async def find(tx: Transaction, token: str) -> ApiKey | None:
    """The key that a token opens, unless it is revoked."""
    return await by_hash(tx, token_hash(token)) if _TOKEN.fullmatch(token) else None


async def by_hash(tx: Transaction, hashed: bytes) -> ApiKey | None:
    rows = await tx.rows(f"{IN_FORCE} AND hash = :hash", hash=hashed)
    return ApiKey(*rows[0]) if rows else None


async def in_namespace(tx: Transaction, namespace: str) -> list[ApiKey]:
    rows = await tx.rows(
        f"SELECT {COLUMNS} FROM api_keys WHERE namespace = :namespace ORDER BY created_at",
        namespace=namespace,
    )
    return [ApiKey(*row) for row in rows]


async def revoke(
    tx: Transaction, namespace: str, key_id: str, *, at: float, actor: str
) -> ApiKey | None:
    """`None` if there is no such key. Revoking a key again changes nothing."""
    which = "namespace = :namespace AND id = :id"
    changed = await tx.run(
        f"UPDATE api_keys SET revoked_at = :at WHERE {which} AND revoked_at IS NULL",
        namespace=namespace,
        id=key_id,
        at=at,
    )
    rows = await tx.rows(
        f"SELECT {COLUMNS} FROM api_keys WHERE {which}", namespace=namespace, id=key_id
    )
    if changed:
        await _audit(tx, ApiKey(*rows[0]), "key_revoked", at, actor)
    return ApiKey(*rows[0]) if rows else None


async def _audit(tx: Transaction, key: ApiKey, action: str, at: float, actor: str) -> None:
    details = {"api_key": key.id, "role": key.role}
    await audit.append(
        tx, key.namespace, at=at, action=action, actor=actor, source=key.source, details=details
    )


# Who is signed in to the console. It is kept here because agents can write to Redis.


# A ticket is what a sign-in link carries, and is traded once for a cookie.
Kind = Literal["cookie", "ticket"]
LIFE: dict[Kind, int] = {"cookie": 12 * 3600, "ticket": 3600}

_SECRET = re.compile(r"[0-9a-f]{48}")


async def sign_in(tx: Transaction, key: ApiKey, kind: Kind, now: float) -> str:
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


async def signed_in(tx: Transaction, secret: str, kind: Kind, now: float) -> ApiKey | None:
    """The key behind it, unless that or its source has been revoked since."""
    if not _SECRET.fullmatch(secret):
        return None
    rows = await tx.rows(
        f"""{IN_FORCE}
            AND (namespace, id) IN (SELECT namespace, api_key FROM sign_ins s
                                    WHERE s.hash = :hash AND kind = :kind AND expires_at > :now)""",
        hash=token_hash(secret),
        kind=kind,
        now=now,
    )
    return next((key for row in rows if (key := ApiKey(*row)).role == "operator"), None)


async def sign_out(tx: Transaction, secret: str) -> bool:
    """Of two who end the same one, only the first is told `True`."""
    return bool(await tx.run("DELETE FROM sign_ins WHERE hash = :hash", hash=token_hash(secret)))
