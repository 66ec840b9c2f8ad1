"""The scoring API in front of another app, on one port."""

import asyncio
import re
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

_OURS = re.compile(r"/(health|openapi\.json|docs(/.*)?|models/[^/]+/invocations)")


class WithScoring:
    """It loads the API and the models' libraries only when they are first asked for."""

    def __init__(self, app: ASGIApp, store: str, token: str) -> None:
        self._app, self._store, self._token = app, store, token
        self._scoring: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _OURS.fullmatch(scope["path"]):
            await self._app(scope, receive, send)
            return
        if self._scoring is None:
            api = await asyncio.to_thread(import_module, ".api", __package__)
            self._scoring = self._scoring or api.scoring_app(self._store, self._token)
        await self._scoring(scope, receive, send)
