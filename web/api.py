"""The routes of the scoring API."""

import asyncio
import hmac
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from ..core.errors import InputError
from ..core.threads import thread_count
from .bodies import MOST_BYTES, RefusalError, read_body
from .live_models import LiveModels
from .openapi import INVOCATIONS, SECURITY

# Below this size, handing a body to a thread would take longer than scoring it.
_SMALL_BYTES = 16 << 10
# As MLflow names them.
_ERROR_CODES = {
    401: "UNAUTHENTICATED",
    404: "RESOURCE_DOES_NOT_EXIST",
    503: "TEMPORARILY_UNAVAILABLE",
}


def scoring_app(store: str, token: str) -> FastAPI:
    """`store` is as `locate_store` gives it."""
    app = FastAPIOffline(
        title="Headrace scoring API",
        version=version("headrace"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    models, turns = LiveModels(store), asyncio.Semaphore(thread_count())

    @app.post("/models/{name}/invocations", summary="Score rows", openapi_extra=INVOCATIONS)
    async def invocations(name: str, request: Request) -> Response:
        try:
            _need_token(request, token)
            if int(request.headers.get("content-length", 0)) > MOST_BYTES:
                raise _too_large()
            scorer, body = await models.get(name), await _body_of(request)

            def answer() -> bytes:
                content_type = request.headers.get("content-type", "application/json")
                return scorer.answer(read_body(body, content_type, scorer.text_column))

            if len(body) < _SMALL_BYTES:
                return Response(answer(), media_type="application/json")
            async with turns:
                return Response(await asyncio.to_thread(answer), media_type="application/json")
        except InputError as error:
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=400)

    @app.get("/health", summary="Whether the server is up")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    document = app.openapi()
    document.setdefault("components", {})["securitySchemes"] = SECURITY
    return app


def _need_token(request: Request, token: str) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # Starlette reads a header's bytes as Latin-1.
    is_right = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise RefusalError(
            401, 'Send the API\'s token in the header "Authorization: Bearer TOKEN".'
        )


async def _body_of(request: Request) -> bytes:
    """A chunked body does not state its length."""
    parts, size = [], 0
    async for part in request.stream():
        if (size := size + len(part)) > MOST_BYTES:
            raise _too_large()
        parts.append(part)
    return b"".join(parts)


def _too_large() -> RefusalError:
    return RefusalError(413, f"The body is over {MOST_BYTES >> 20} MiB. Send fewer rows at a time.")


def _refusal(error: InputError) -> Response:
    status = error.status if isinstance(error, RefusalError) else 400
    return JSONResponse(
        {"error_code": _ERROR_CODES.get(status, "BAD_REQUEST"), "message": str(error)},
        status,
        {"WWW-Authenticate": "Bearer"} if status == 401 else None,
    )
