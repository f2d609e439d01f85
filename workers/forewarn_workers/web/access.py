"""What a request passes before its route: the key, the rate limit, then the size limit."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from forewarn_workers.services import Services
from forewarn_workers.store import api_keys
from forewarn_workers.web.bodies import media_type, read_body
from forewarn_workers.web.caller import Caller
from forewarn_workers.web.errors import as_refusal, refusals

_bearer = HTTPBearer(
    scheme_name="key", description="A token from `forewarn keys create`.", auto_error=False
)
# What any route that takes a body may answer.
BODY_REFUSALS = refusals(400, 408, 413, 415)


class _Admitted(Request):
    def __init__(self, request: Request, data: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._data = data

    async def body(self) -> bytes:
        return self._data


class _KeyedRoute(APIRoute):
    """FastAPI reads a body before it runs dependencies, which is too late for these checks."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            try:
                caller = request.state.caller = await _identify(request)
                await caller.admit()
                if self.body_field is not None and media_type(request) != "application/json":
                    raise HTTPException(415, "Content-Type must be application/json")
                data = await read_body(request, caller.services.settings.http_max_body_bytes)
                return await handle(_Admitted(request, data))
            except Exception as error:
                raise as_refusal(error) from None

        return admit_and_handle


async def _identify(request: Request) -> Caller:
    services: Services = request.app.state.services
    if given := await _bearer(request):
        # Looked up each time, so that a revocation holds from the next request on.
        async with services.database.statements() as tx:
            if key := await api_keys.find(tx, given.credentials):
                return Caller(services, key, request.app.state.commons)
    problem = "the key is unknown or revoked" if given else "send Authorization: Bearer <token>"
    raise HTTPException(401, f"{problem}; see forewarn keys", {"WWW-Authenticate": "Bearer"})


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def operator(request: Request) -> Caller:
    caller = await _caller(request)
    caller.require_operator("this route")
    return caller


async def _token(request: Request) -> bytes:
    """The one secret that every web worker has of a caller, and that no store holds."""
    return request.headers["authorization"].encode()


MarkKey = Annotated[bytes, Depends(_token)]
AnyCaller = Annotated[Caller, Depends(_caller)]
Operator = Annotated[Caller, Depends(operator)]


def keyed_router(noun: str) -> APIRouter:
    return APIRouter(
        prefix=f"/v1/{noun}",
        tags=[noun],
        route_class=_KeyedRoute,
        # Declares the scheme in the OpenAPI document.
        dependencies=[Depends(_bearer)],
        responses=refusals(401, 422, 429, 503),
    )
