"""Judges the servers and the workers by what they say of themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from forewarn_workers.runtime.presence import Report
from forewarn_workers.runtime.roles import ROLES
from forewarn_workers.store.health import Server

# The result of one check.


class Finding(NamedTuple):
    check: str
    # `fail`: Forewarn is not working, or is losing events. `warn`: it may come to that.
    status: Literal["ok", "warn", "fail"]
    found: str
    mend: str | None = None


# Judges a Redis by its INFO, which managed services answer even where they refuse CONFIG.


Info = Mapping[str, Any]

_OLDEST = 7
_NEARLY_FULL = 0.8
_WHERE = "in redis.conf, or in your provider's settings"


def redis_server(info: Info, where: str) -> Finding:
    version = str(info.get("redis_version", _OLDEST))
    name = f"Valkey {info['valkey_version']}" if "valkey_version" in info else f"Redis {version}"
    if int(version.split(".")[0]) < _OLDEST:
        return Finding("redis", "fail", f"{name} is too old", f"upgrade to {_OLDEST}.0 or later")
    if info.get("cluster_enabled"):
        return Finding("redis", "fail", f"{where} is in cluster mode", "use a single primary")
    if info.get("role") == "slave":
        return Finding("redis", "fail", f"{where} is a replica", "set FOREWARN_URL to the primary")
    if info.get("loading"):
        return Finding("redis", "fail", f"{where} is loading its data", "wait, and look again")
    return Finding("redis", "ok", f"{name} at {where}")


def eviction(info: Info) -> Finding:
    mend = f"set maxmemory-policy to noeviction {_WHERE}"
    if (policy := info.get("maxmemory_policy")) is None:
        return Finding("eviction", "warn", "this Redis does not tell its policy", mend)
    if policy != "noeviction":
        return Finding("eviction", "fail", f"{policy} can evict events that are unread", mend)
    return Finding("eviction", "ok", "noeviction")


def redis_persistence(info: Info, appendfsync: str | None) -> Finding:
    """`appendfsync` is `None` where CONFIG is refused."""
    check = "persistence"
    if "err" in (info.get("aof_last_write_status"), info.get("rdb_last_bgsave_status")):
        mend = "give it room and leave to write; Redis's log names the cause"
        return Finding(check, "fail", "Redis cannot write to its disk", mend)
    if not info.get("aof_enabled"):
        found = "Redis keeps no append-only file, so a restart loses the events that are queued"
        return Finding(check, "warn", found, f"set appendonly to yes {_WHERE}")
    if appendfsync == "no":
        found = "Redis never syncs its append-only file"
        return Finding(check, "warn", found, f"set appendfsync to everysec {_WHERE}")
    how = f"appendfsync {appendfsync}" if appendfsync else "appendfsync unknown (CONFIG is refused)"
    return Finding(check, "ok", f"append-only file, {how}")


def capacity(info: Info) -> Finding:
    used, most = info.get("used_memory", 0), info.get("maxmemory", 0)
    clients, most_clients = info.get("connected_clients", 0), info.get("maxclients", 0)
    memory = f"{used / 1e6:,.0f} MB" + (f" of {most / 1e6:,.0f} MB" if most else "")
    if most and used >= most * _NEARLY_FULL:
        mend = f"raise maxmemory {_WHERE}; if events are queued, add workers"
        if used >= most:
            return Finding("capacity", "fail", f"Redis is full ({memory}) and refuses events", mend)
        return Finding("capacity", "warn", f"Redis is nearly full ({memory})", mend)
    if most_clients and clients >= most_clients * _NEARLY_FULL:
        found = f"Redis has {clients:,} of at most {most_clients:,} connections"
        return Finding("capacity", "warn", found, f"raise maxclients {_WHERE}")
    return Finding("capacity", "ok", f"Redis holds {memory}")


# Judges a Postgres server, and the schema in it.


_POSTGRES_RULES_OLDEST = 15


def postgres_server(found: Server, where: str) -> Finding:
    name = f"Postgres {found.version}"
    if found.version < _POSTGRES_RULES_OLDEST:
        return Finding(
            "postgres",
            "fail",
            f"{name} is too old",
            f"upgrade to {_POSTGRES_RULES_OLDEST} or later",
        )
    if found.read_only:
        mend = "set FOREWARN_DATABASE_URL to the primary, or turn default_transaction_read_only off"
        return Finding("postgres", "fail", f"{where} is read-only", mend)
    if found.encoding != "UTF8":
        mend = "use a database made with: createdb --encoding UTF8 --template template0"
        return Finding("postgres", "fail", f"{where} is encoded in {found.encoding}", mend)
    return Finding("postgres", "ok", f"{name} at {where}")


def postgres_persistence(found: Server) -> Finding:
    if not found.unsafe:
        return Finding("persistence", "ok", "Postgres syncs each commit")
    names = " and ".join(found.unsafe)
    risk = f"Postgres has {names} off, so a crash can lose events that were acknowledged"
    return Finding("persistence", "warn", risk, f"turn {names} on in postgresql.conf")


def schema(current: str | None, known: list[str], missing: list[str], may_create: bool) -> Finding:
    """`known` has this release's revisions, the latest first."""
    migrate = "start a worker, or run: forewarn migrate"
    if current is None:
        mend = migrate if may_create else f"grant this user CREATE on the schema; then {migrate}"
        return Finding("schema", "fail", "this database has no Forewarn tables", mend)
    if current not in known:
        return Finding("schema", "fail", f"{current} is of a newer release", "upgrade forewarn")
    if current != known[0]:
        return Finding("schema", "warn", f"{current}, and this release has {known[0]}", migrate)
    if missing:
        mend = "restore a whole backup; see docs/operations.md"
        return Finding("schema", "fail", f"tables are missing: {', '.join(missing)}", mend)
    return Finding("schema", "ok", f"{current}, the latest")


# Judges the workers by what they say of themselves, and by the work that waits for them.


# Seconds that the oldest queued event has waited.
_LATE, _STUCK = 30, 300
_LONG_QUEUE = 10_000
_MOST_NAMED = 3
# Without these two, nothing is learned.
_VITAL = ("ingest", "fold")


class Queued(NamedTuple):
    """What lies in Redis for one namespace."""

    events: int
    age: float
    awaiting_upgrade: int
    dead_letters: int
    # Whether one of those arrived in the last day.
    dying: bool


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def workers(reports: Sequence[Report]) -> list[Finding]:
    if not reports:
        mend = "start one: forewarn worker. If one is running, check its FOREWARN_URL and its log"
        return [Finding("workers", "fail", "none is alive", mend)]
    playing, findings = Counter(role for one in reports for role in one.roles), []
    for role, job in ROLES.items():
        # A fleet whose agents all use the client needs no HTTP API.
        if not playing[role] and role != "web":
            found, mend = f"none plays {role}, which {job}", f"forewarn worker --role {role}"
            findings.append(Finding("workers", "fail" if role in _VITAL else "warn", found, mend))
    if failing := [f"{one.name} ({', '.join(one.failing)})" for one in reports if one.failing]:
        mend = "their logs say why, under out_of_contact or loop_failed"
        findings.append(Finding("workers", "fail", f"not working: {_some(failing)}", mend))
    if len(releases := sorted({one.release for one in reports})) > 1:
        found = f"they are of different releases: {_some(releases)}"
        findings.append(Finding("workers", "warn", found, "finish the upgrade"))
    roles = ", ".join(f"{role} {playing[role]}" for role in ROLES if playing[role])
    return findings or [Finding("workers", "ok", f"{len(reports):,} alive: {roles}")]


def model_in_use(reports: Sequence[Report]) -> Finding | None:
    models = sorted({one.model for one in reports if one.model})
    if len(models) > 1:
        mend = "give every worker the same embedding_model and embedding_backend"
        return Finding("model", "warn", f"workers use different models: {_some(models)}", mend)
    return Finding("model", "ok", f"workers use {models[0]}") if models else None


def stream_lag(queues: Mapping[str, Queued]) -> list[Finding]:
    findings = []
    late = sorted((n for n in queues if queues[n].age > _LATE), key=lambda n: -queues[n].age)
    if late:
        waits = [
            f"{name} ({queues[name].events:,}, for {queues[name].age:,.0f} s)" for name in late
        ]
        found = f"events wait to be stored in {_some(waits)}"
        mend = "add workers: forewarn worker --role ingest. If some are idle, look at Postgres"
        is_stuck = queues[late[0]].age > _STUCK
        findings.append(Finding("lag", "fail" if is_stuck else "warn", found, mend))
    if newer := [f"{n} ({q.awaiting_upgrade:,})" for n, q in queues.items() if q.awaiting_upgrade]:
        found = f"events of a newer release wait in {_some(newer)}"
        findings.append(Finding("lag", "warn", found, "upgrade the workers"))
    total = sum(one.events for one in queues.values())
    return findings or [Finding("lag", "ok", f"events to store: {total:,}")]


def store_lag(waiting: Mapping[str, tuple[int, int]]) -> list[Finding]:
    """Takes each namespace's events to fold and texts to embed."""
    findings, totals = [], []
    for column, (what, role) in enumerate(
        [("events to fold", "fold"), ("texts to embed", "embed")]
    ):
        counts = {name: queued[column] for name, queued in waiting.items()}
        totals.append(f"{what}: {sum(counts.values()):,}")
        if long := [f"{name} ({n:,})" for name, n in counts.items() if n >= _LONG_QUEUE]:
            mend = f"add workers: forewarn worker --role {role}"
            findings.append(Finding("lag", "warn", f"{what} pile up in {_some(long)}", mend))
    return findings or [Finding("lag", "ok", ", ".join(totals))]


def dead_letters(queues: Mapping[str, Queued]) -> Finding:
    if dying := [name for name, one in queues.items() if one.dying]:
        found = f"new in the last day, in {_some(dying)}"
        mend = f"find the cause with forewarn dead-letters list --namespace {dying[0]}"
        return Finding("dead letters", "warn", found, mend)
    total = sum(one.dead_letters for one in queues.values())
    return Finding("dead letters", "ok", f"{total:,}, none from the last day" if total else "none")
