"""Settings, metrics, MCP tools and HTTP routes."""

import asyncio
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, cast

import forewarn
from forewarn.integrations.mcp._server import build_server
from forewarn_shared.settings import Settings
from forewarn_workers.monitoring.metrics import FLEET, PREFIX, WORKER
from forewarn_workers.web.server import create_app
from release.surface.commands import needing

Schema = dict[str, Any]


def lines() -> Iterator[str]:
    for name, schema in (settings := Settings.model_json_schema())["properties"].items():
        yield from _shape(f"setting {name}", schema, settings)
    for metric in *FLEET, *WORKER:
        yield f"metric {PREFIX}{metric.name}"
        yield from (f"metric {PREFIX}{metric.name} by {label}" for label in metric.labels)
    with forewarn.testing():
        guard = forewarn.Guard()
        for kind, values in guard.metrics().items():
            yield from (f"metric guard {kind} {name}" for name in values)
        server = build_server(guard, one_client=True, release=True)
        for tool in asyncio.run(server.list_tools()):
            yield from _shape(f"mcp {tool.name}", tool.input_schema, tool.input_schema)
    yield from _routes(create_app(cast(Any, SimpleNamespace(settings=Settings()))).openapi())


def _routes(api: Schema) -> Iterator[str]:
    for route, methods in api["paths"].items():
        for method, operation in methods.items() if route.startswith("/v1/") else ():
            path = f"http {route} {method.upper()}"
            parameters = operation.get("parameters", ())
            yield needing(path, [one["name"] for one in parameters if one.get("required")])
            for one in parameters:
                name = f"{path} {one['in']}.{one['name']}"
                yield from _shape(name, one["schema"], api)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                yield from _shape(f"{path} body", content.get("schema", {}), api)
            for status, response in operation["responses"].items():
                for content in response.get("content", {}).values() if status < "3" else ():
                    yield from _shape(f"{path} {status}", content["schema"], api, given=False)


def _shape(
    path: str, schema: Schema, root: Schema, *, given: bool = True, seen: tuple[str, ...] = ()
) -> Iterator[str]:
    """`given` is for what users send, where to require another field would break them."""
    if reference := schema.get("$ref"):
        if reference in seen:
            return
        seen, schema = (*seen, reference), root
        for name in reference.split("/")[1:]:
            schema = schema[name]
    yield needing(path, schema.get("required", ()) if given else ())
    for value in [schema["const"]] if "const" in schema else schema.get("enum", ()):
        yield f"{path} may be {value}"
    inner = [(f"{path}.{name}", one) for name, one in schema.get("properties", {}).items()]
    inner += [(path, one) for key in ("anyOf", "oneOf", "allOf") for one in schema.get(key, ())]
    inner += [(f"{path}[]", schema.get("items")), (f"{path}.*", schema.get("additionalProperties"))]
    for name, one in inner:
        if isinstance(one, dict) and one:
            yield from _shape(name, one, root, given=given, seen=seen)
