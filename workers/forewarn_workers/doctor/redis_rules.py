"""Judges a Redis by its INFO, which managed services answer even where they refuse CONFIG."""

from collections.abc import Mapping
from typing import Any

from forewarn_workers.doctor.finding import Finding

Info = Mapping[str, Any]

_OLDEST = 7
_NEARLY_FULL = 0.8
_WHERE = "in redis.conf, or in your provider's settings"


def server(info: Info, where: str) -> Finding:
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


def persistence(info: Info, appendfsync: str | None) -> Finding:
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
