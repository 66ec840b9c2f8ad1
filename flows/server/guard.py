"""Keeps other web pages away from the Prefect API, which can run code."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOSTS = ("127.0.0.1", "localhost")
# No framing, and no request to another site, whatever an artifact or the UI itself asks for.
_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'; "
    "form-action 'self'"
)
# The token is in the address's fragment, which browsers never send. The UI reads this key.
_ENTRANCE = """<!doctype html><title>Headrace</title><script>
const token = new URLSearchParams(location.hash.slice(1)).get("token");
if (token) localStorage.setItem("prefect-password", btoa(token));
location.replace("/");
</script>"""


class Guard:
    """Refuses a foreign Host (DNS rebinding) or Origin, on websockets too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not _is_own(Headers(scope=scope)):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            app = PlainTextResponse("This server answers only its own pages, on loopback.", 403)
        elif scope["type"] == "http" and scope["path"] == "/enter":
            app = HTMLResponse(_ENTRANCE)
        return await app(scope, receive, send_with_policy)


def _is_own(headers: Headers) -> bool:
    host = headers.get("host", "")
    return host.partition(":")[0] in _OWN_HOSTS and headers.get("origin") in (
        None,
        f"http://{host}",
    )
