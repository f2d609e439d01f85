"""Judges a Postgres server, and the schema in it."""

from forewarn_workers.doctor.finding import Finding
from forewarn_workers.store.inspecting import Server

_OLDEST = 15


def server(found: Server, where: str) -> Finding:
    name = f"Postgres {found.version}"
    if found.version < _OLDEST:
        return Finding("postgres", "fail", f"{name} is too old", f"upgrade to {_OLDEST} or later")
    if found.read_only:
        mend = "set FOREWARN_DATABASE_URL to the primary, or turn default_transaction_read_only off"
        return Finding("postgres", "fail", f"{where} is read-only", mend)
    if found.encoding != "UTF8":
        mend = "use a database made with: createdb --encoding UTF8 --template template0"
        return Finding("postgres", "fail", f"{where} is encoded in {found.encoding}", mend)
    return Finding("postgres", "ok", f"{name} at {where}")


def persistence(found: Server) -> Finding:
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
