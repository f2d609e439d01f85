"""`forewarn keys`: who may use the HTTP API."""

import argparse
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from forewarn_shared.errors import InvalidInput
from forewarn_shared.review import moment
from forewarn_shared.settings import Settings
from forewarn_shared.text import MAX_NAME
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    print_json,
    print_note,
    print_table,
)

if TYPE_CHECKING:
    from forewarn_workers.runtime.services import Services
    from forewarn_workers.store.access import ApiKey
    from forewarn_workers.store.database import Transaction

T = TypeVar("T")


def register(commands: Commands) -> None:
    group = add_group(commands, "keys", "Give and take access to the HTTP API.")
    parser = add_command(group, "create", create, OPERATOR, extra="server")
    parser.add_argument(
        "--source", required=True, type=_name, help="who the key's holder teaches as"
    )
    parser.add_argument(
        "--role", choices=("agent", "operator"), default="agent", help="default: agent"
    )
    add_command(group, "list", list_, OPERATOR, extra="server")
    parser = add_command(group, "revoke", revoke, OPERATOR, extra="server")
    parser.add_argument("key", type=_name, metavar="ID", help="the key's id, or its token")


def create(options: argparse.Namespace, settings: Settings) -> None:
    """Make a key for one namespace, source and role, and print its token."""
    from forewarn_workers.cli.operating import operator
    from forewarn_workers.store import access

    pinned = settings.namespace, options.source, options.role
    key, token = _in_transaction(
        settings, lambda tx: access.create(tx, *pinned, at=time.time(), actor=operator())
    )
    if options.json:
        print_json({**_described(key), "token": token})
        return
    print_note(f"{key.role} key {key.id} in {key.namespace}; its token is shown only this once")
    print(token)


def list_(options: argparse.Namespace, settings: Settings) -> None:
    """List a namespace's keys, oldest first."""
    from forewarn_workers.store import access

    keys = _in_transaction(settings, lambda tx: access.in_namespace(tx, settings.namespace))
    rows = [_described(key) for key in keys]
    if options.json:
        print_json(rows)
    elif not rows:
        print(f"No keys in {settings.namespace}.")
    else:
        columns = ("id", "source", "role", "created_at", "revoked_at")
        heading = [name.removesuffix("_at") for name in columns]
        print_table([heading, *([row[name] or "" for name in columns] for row in rows)], "<<<<<")


def revoke(options: argparse.Namespace, settings: Settings) -> None:
    """Refuse a key from its next request on. What it has taught stays."""
    from forewarn_workers.cli.operating import operator
    from forewarn_workers.store import access

    name, key_id = settings.namespace, options.key.removeprefix("fwk_").partition("_")[0]
    key = _in_transaction(
        settings, lambda tx: access.revoke(tx, name, key_id, at=time.time(), actor=operator())
    )
    if key is None:
        raise InvalidInput(f"there is no key {key_id} in {name}; see forewarn keys list")
    if options.json:
        print_json(_described(key))
    else:
        print(f"Key {key.id} is revoked.")


def _in_transaction(settings: Settings, work: Callable[["Transaction"], Awaitable[T]]) -> T:
    # Keys come before a namespace's first event, so it need not exist yet.
    from forewarn_workers.cli.operating import operate

    async def committed(services: "Services") -> T:
        async with services.database.transaction() as tx:
            return await work(tx)

    return operate(settings, committed)


def _described(key: "ApiKey") -> dict[str, Any]:
    times = {
        name: at and moment(at).isoformat(timespec="seconds")
        for name, at in (("created_at", key.created_at), ("revoked_at", key.revoked_at))
    }
    return vars(key) | times


def _name(text: str) -> str:
    if not text.strip() or len(text) > MAX_NAME or not text.isprintable():
        raise argparse.ArgumentTypeError(f"give 1 to {MAX_NAME} printable characters")
    return text
