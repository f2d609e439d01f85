"""Looks at both servers side by side, and gives up on one that is silent."""

import asyncio
import contextlib
import importlib.util
import os
import threading
import time
from collections.abc import Awaitable, Callable
from urllib.parse import unquote

from redis.asyncio import Redis
from redis.exceptions import NoPermissionError, ResponseError

from forewarn_shared.errors import SettingsError
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.wire.keys import Keys
from forewarn_workers.doctor import findings as findings_doctor
from forewarn_workers.doctor.findings import Finding
from forewarn_workers.embedders import EmbedderError, load_embedder
from forewarn_workers.embedders.model_files import local_folder
from forewarn_workers.monitoring.lag import events_to_ingest, oldest_event_age
from forewarn_workers.runtime import presence
from forewarn_workers.runtime.services import Services, opened, without_password
from forewarn_workers.runtime.streams import announced
from forewarn_workers.store import health
from forewarn_workers.store.database import describe
from forewarn_workers.store.migrate import revisions

# Whether a worker on this machine would find its model.


def local_model(settings: Settings) -> Finding:
    model, backend = settings.embedding_model, settings.embedding_backend
    try:
        if backend == "torch":
            local_folder(model)
            return _installed("sentence_transformers", 'pip install "forewarn[torch]"')
        if backend != "onnx":
            return _installed(backend.partition(":")[0], "install it, or mend embedding_backend")
        # Read as the hub's client is imported. A look must not start a download.
        os.environ["HF_HUB_OFFLINE"] = "1"
        dimensions = load_embedder(settings).dimensions
    except EmbedderError as error:
        found, _, mend = str(error).rpartition("; ")
        if "is not cached" not in found:
            return Finding("model", "fail", found, mend)
        mend = "a worker downloads it when needed; with no network, set embedding_model to a folder"
        return Finding("model", "warn", f"{model} is not on this machine", mend)
    return Finding("model", "ok", f"{model} loads on this machine ({dimensions} dimensions)")


def _installed(module: str, mend: str) -> Finding:
    """Not loaded: torch takes long, and a user's own backend may call a service."""
    try:
        is_there = importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        is_there = False
    if not is_there:
        return Finding("model", "fail", f"the backend needs {module}, which is missing here", mend)
    return Finding("model", "ok", f"{module} is installed here; the model itself was not tried")


PATIENCE = 5.0
_NAMESPACES_AT_ONCE = 16
_ORDER = (
    *("redis", "eviction", "capacity", "postgres", "schema", "persistence"),
    *("workers", "model", "lag", "dead letters"),
)
_A_SCRIPT = "#!lua flags=no-writes,allow-oom\nreturn 1"


class _Probe:
    """On a thread that can be left behind, as closing a connection to a frozen server hangs too."""

    def __init__(
        self, settings: Settings, check: str, look: Callable[[Services, "_Probe"], Awaitable[None]]
    ) -> None:
        self._settings, self._check, self._look = settings, check, look
        self._variable = "FOREWARN_URL" if check == "redis" else "FOREWARN_DATABASE_URL"
        self._url = (settings.url if check == "redis" else settings.database_url) or ""
        self.where = without_password(self._url)
        self._findings: list[Finding] = []
        self._error: Exception | None = None
        self._heard_at, self._ended = time.monotonic(), threading.Event()
        threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True).start()

    def add(self, *findings: Finding) -> None:
        self._findings += findings
        self._heard_at = time.monotonic()

    async def _run(self) -> None:
        try:
            async with opened(self._settings) as services:
                await self._look(services, self)
        except Exception as error:
            self._error = error
        self._ended.set()

    def findings(self, patience: float) -> list[Finding]:
        while not self._ended.wait(0.05) and time.monotonic() - self._heard_at < patience:
            pass
        if not self._ended.is_set():
            mend = "see whether it is frozen, overloaded, holding a lock or behind a firewall"
            found = f"{self.where} gave no answer in {patience:g} s"
        elif isinstance(self._error, SettingsError):
            raise self._error
        elif self._error is None:
            return self._findings
        else:
            found = f"cannot use {self.where}: {self._scrubbed(describe(self._error))}"
            mend = f"see that it is running, and check the address and password in {self._variable}"
            if isinstance(self._error, ResponseError):
                mend = "use the workers' user, which needs INFO, scripts and all of forewarn:*"
        others = [one for one in self._findings if (one.check, one.status) != (self._check, "ok")]
        return [*others, Finding(self._check, "fail", found, mend)]

    def _scrubbed(self, text: str) -> str:
        """A server that does not know AUTH, or a driver that dislikes a URL, may repeat it."""
        start, hidden, _ = self.where.partition("***")
        if hidden:
            rest = self._url[len(start) :]
            in_query = start.endswith("password=")
            password = rest.partition("&")[0] if in_query else rest.rpartition("@")[0]
            for form in filter(None, (password, unquote(password))):
                text = text.replace(form, "***")
        return text


def examine(settings: Settings, patience: float = PATIENCE) -> list[Finding]:
    probes = [_Probe(settings, "redis", _redis), _Probe(settings, "postgres", _postgres)]
    findings = [finding for probe in probes for finding in probe.findings(patience)]
    if not any(one.check == "model" for one in findings):
        findings.append(local_model(settings))
    return sorted(findings, key=lambda finding: _ORDER.index(finding.check))


async def _redis(services: Services, probe: _Probe) -> None:
    redis = services.redis
    info = await redis.info()
    server = findings_doctor.redis_server(info, probe.where)
    probe.add(server, findings_doctor.eviction(info), findings_doctor.capacity(info))
    appendfsync = None
    with contextlib.suppress(ResponseError, NoPermissionError):
        appendfsync = (await redis.config_get("appendfsync")).get("appendfsync")
    probe.add(findings_doctor.redis_persistence(info, appendfsync))
    if server.status != "ok":
        return
    await redis.eval(_A_SCRIPT, 0)  # type: ignore[misc]
    reports = await presence.living(redis)
    probe.add(
        *findings_doctor.workers(reports), *filter(None, [findings_doctor.model_in_use(reports)])
    )
    names = await announced(redis)
    queued: dict[str, findings_doctor.Queued] = {}
    now, _ = await redis.time()
    for start in range(0, len(names), _NAMESPACES_AT_ONCE):
        some = names[start : start + _NAMESPACES_AT_ONCE]
        found = await asyncio.gather(*(_queued(redis, Keys(name), now) for name in some))
        queued.update(zip(some, found, strict=True))
        probe.add()
    probe.add(*findings_doctor.stream_lag(queued), findings_doctor.dead_letters(queued))


async def _queued(redis: Redis, keys: Keys, now: int) -> findings_doctor.Queued:
    events = await events_to_ingest(redis, keys.events)
    age = await oldest_event_age(redis, keys.events) if events else 0.0
    pipeline = redis.pipeline(transaction=False)
    pipeline.xlen(keys.waiting)
    pipeline.xlen(keys.dead_letters)
    pipeline.xrange(keys.dead_letters, int((now - DAY) * 1000), count=1)
    newer, letters, recent = await pipeline.execute()
    return findings_doctor.Queued(events, age, newer, letters, bool(recent))


async def _postgres(services: Services, probe: _Probe) -> None:
    async with services.database.statements() as tx:
        server = await health.server(tx)
        probe.add(
            findings_doctor.postgres_server(server, probe.where),
            findings_doctor.postgres_persistence(server),
        )
        current, missing = await health.revision(tx), await health.missing_tables(tx)
        schema = findings_doctor.schema(current, revisions(), missing, server.may_create)
        probe.add(schema)
        if schema.status == "ok":
            probe.add(*findings_doctor.store_lag(await health.waiting(tx)))
