"""What `forewarn` and `forewarn.integrations` export."""

import dataclasses
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from inspect import Parameter
from typing import Any, Literal, Unpack, get_args, get_origin

import forewarn
import forewarn.integrations
from forewarn._facts import Facts, SyncFacts

# Users make these. The other classes are handed to them, so their constructors are private.
_CONSTRUCTED = {"Guard", "SyncGuard", "Monitor", "Signal"}
_CONSTRUCTED |= {"ForewarnCallbackHandler", "ForewarnCapability", "ForewarnMiddleware"}
# Where a class's own attributes are not the promise.
_ATTRIBUTES = {
    "ObservedStep": "tool args ok output at agent caller tokens cost progress",
}
# Set in `__init__`, where they cannot be found.
_ALSO = ("Run.run_id", "SyncRun.run_id", "GuardrailError.review")


def lines() -> Iterator[str]:
    found = pkgutil.iter_modules(forewarn.integrations.__path__)
    names = [f"forewarn.integrations.{one.name}" for one in found if one.name[0] != "_"]
    for module in forewarn, *map(importlib.import_module, names):
        for name in module.__all__:
            thing, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield from _class(path, thing) if inspect.isclass(thing) else signature(path, thing)
    yield from _members("python forewarn.Guard.facts", Facts)
    yield from _members("python forewarn.SyncGuard.facts", SyncFacts)
    yield from (f"python forewarn.{name}" for name in _ALSO)


def signature(path: str, function: Any) -> Iterator[str]:
    """What is required stands on the first line, so that to require more is to remove that line."""
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    spread = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    needed = [one.name for one in given if one.default is one.empty and one.kind not in spread]
    waits = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    yield f"{path}({', '.join(needed)}){' async' if waits else ''}"
    for position, one in enumerate(given, 1):
        if get_origin(one.annotation) is Unpack:
            for name, kind in get_args(one.annotation)[0].__annotations__.items():
                yield f"{path}: {name}"
                yield from choices(f"{path}: {name}", kind)
            continue
        place = f", position {position}" if one.kind is Parameter.POSITIONAL_OR_KEYWORD else ""
        plain = isinstance(one.default, str | int | float | tuple | None)
        name = f"**{one.name}" if one.kind is Parameter.VAR_KEYWORD else one.name
        yield f"{path}: {name}{place}{f', default {one.default!r}' if plain else ''}"
        yield from choices(f"{path}: {name}", one.annotation)


def choices(path: str, kind: Any) -> Iterator[str]:
    for inner in get_args(kind):
        if get_origin(kind) is Literal:
            yield f"{path} may be {inner}"
        else:
            yield from choices(path, inner)


def _class(path: str, kind: type) -> Iterator[str]:
    yield path
    if kind.__name__ in _CONSTRUCTED:
        yield from signature(path, kind)
    if issubclass(kind, Exception):
        bases = (base.__name__ for base in kind.__mro__[1:] if base not in Exception.__mro__)
        yield from (f"{path} is a {base}" for base in bases)
    if chosen := _ATTRIBUTES.get(kind.__name__):
        yield from (f"{path}.{name}" for name in chosen.split() if hasattr(kind, name))
    else:
        yield from _members(path, kind)


def _members(path: str, kind: type) -> Iterator[str]:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("forewarn")]
    # What a framework calls is that framework's to name.
    theirs = {name for base in kind.__mro__ if base not in ours for name in vars(base)}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.name[0] != "_" and field.name not in theirs:
            yield f"{path}.{field.name}"
            yield from choices(f"{path}.{field.name}", field.type)
    for name in {name for base in ours for name in vars(base)} - theirs:
        member = getattr(kind, name)
        if name in ("__enter__", "__aenter__"):
            yield f"{path} works in {'async with' if name == '__aenter__' else 'with'}"
        elif name[0] != "_":
            routine = inspect.isroutine(member) and not inspect.ismethoddescriptor(member)
            yield from signature(f"{path}.{name}", member) if routine else [f"{path}.{name}"]
