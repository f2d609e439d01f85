"""Every refusal is `{"message": ...}`: one line that names the cause."""

import asyncio
import zlib
from collections.abc import Mapping
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import shorten
from forewarn_workers.runtime.services import is_outage
from forewarn_workers.store.database import describe

# Reads a request's body within the limits on size and time, unpacking gzip.


_READ_TIMEOUT = 30
_GZIP = 16 + zlib.MAX_WBITS
# Each member costs a copy of all that follows it.
_MOST_MEMBERS = 100


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, limit: int) -> bytes:
    """`limit` holds both for what is sent and for what it unpacks to."""
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "Content-Encoding must be gzip, or absent")
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    data = bytearray()
    try:
        async with asyncio.timeout(_READ_TIMEOUT):
            async for chunk in request.stream():
                data += chunk
                if len(data) > limit:
                    raise _too_large(limit)
    except TimeoutError:
        raise HTTPException(408, f"the body took more than {_READ_TIMEOUT} s to arrive") from None
    except ClientDisconnect:
        raise HTTPException(400, "the body ends early") from None
    return _unpacked(bytes(data), limit) if encoding == "gzip" else bytes(data)


def _unpacked(packed: bytes, limit: int) -> bytes:
    data = b""
    for _ in range(_MOST_MEMBERS):
        member = zlib.decompressobj(_GZIP)
        try:
            data += member.decompress(packed, limit + 1 - len(data))
        except zlib.error:
            break
        if len(data) > limit:
            raise _too_large(limit)
        if not member.eof:
            break
        if not (packed := member.unused_data):
            return data
    raise HTTPException(400, "the body is not valid gzip")


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"a body may take {limit:,} bytes; send less at a time")


log = structlog.get_logger()

PROTOBUF = "application/x-protobuf"
_MEANINGS = {
    400: "The body cannot be read.",
    401: "The key is missing, unknown or revoked.",
    403: "It takes an operator key.",
    404: "There is no such thing.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The content type or encoding is not supported.",
    422: "A value is not allowed. Nothing was changed.",
    429: "The key is over its rate limit. See `Retry-After`.",
    503: "A server or worker is away. Try again.",
}


class Refusal(BaseModel):
    message: str


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Their entries in the OpenAPI document."""
    return {status: {"model": Refusal, "description": _MEANINGS[status]} for status in statuses}


def as_refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, RequestValidationError):
        return _invalid(error)
    if isinstance(error, InvalidInput):
        return HTTPException(422, str(error))
    if not is_outage(error):
        log.error("request_failed", exc_info=error)
        return HTTPException(500, "internal error; the worker's log has the cause")
    # The cause names our servers, which is for the log and not for a key's holder.
    log.warning("request_unserved", reason=describe(error))
    return HTTPException(503, "a server or worker is away; try again", {"Retry-After": "1"})


def handle_errors(app: FastAPI) -> None:
    async def answer(request: Request, error: Exception) -> Response:
        refusal = as_refusal(error)
        message, status = shorten(refusal.detail, 400), refusal.status_code
        if media_type(request) == PROTOBUF:
            # As OTLP prescribes. Its JSON form is the one below.
            data = Status(message=message).SerializeToString()
            return Response(data, status, refusal.headers, PROTOBUF)
        return JSONResponse({"message": message}, status, refusal.headers)

    app.add_exception_handler(HTTPException, answer)


def _invalid(error: RequestValidationError) -> HTTPException:
    problem: Mapping[str, Any] = error.errors()[0]
    if problem["type"] == "json_invalid":
        return HTTPException(400, f"the body is not JSON: {problem['ctx']['error']}")
    where = ".".join(map(str, problem["loc"][1:] or problem["loc"]))
    said = problem["msg"].removeprefix("Value error, ")
    return HTTPException(422, f"{where}: {said[0].lower()}{said[1:]}")
