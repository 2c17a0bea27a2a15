"""Guards check a request's host, token and size before its body is parsed."""

import hmac
from dataclasses import dataclass

from starlette.datastructures import URL, Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("127.0.0.1", "localhost", "::1")
PAGE_FILES = ("/page.js", "/drawing.js", "/marking.js", "/files.js", "/requests.js", "/page.css")
OPEN_PATHS = ("/", *PAGE_FILES, "/health", "/openapi.json")
JSON_AROUND = 1000  # bytes beside a picture, which do not count


@dataclass(frozen=True)
class Rules:
    """The rules say which requests the server takes."""

    max_bytes: int  # of a request's body
    max_texts: int  # in a request, and in the queue
    token: str | None
    local: bool  # whether it listens on loopback alone

    @property
    def too_large(self) -> str:
        return f"The body is over the limit of {self.max_bytes:,} bytes. Send less."


class Guards:
    """The guards are ASGI middleware that refuses a request which breaks the rules."""

    def __init__(self, app: ASGIApp, rules: Rules) -> None:
        self.app, self.rules = app, rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        bytes_received = 0
        # Pictures come in base64, which is a third longer. That route checks their real size.
        max_bytes = self.rules.max_bytes
        if scope.get("path") == "/predict":
            max_bytes = max_bytes * 4 // 3 + JSON_AROUND

        async def receive_within_limit() -> Message:
            nonlocal bytes_received
            message = await receive()
            if (bytes_received := bytes_received + len(message.get("body", b""))) > max_bytes:
                raise HTTPException(413, self.rules.too_large)  # it named no length
            return message

        if scope["type"] == "http" and (refusal := self._refusal(scope, max_bytes)):
            status, detail = refusal
            headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"detail": detail}, status, headers)(scope, receive, send)
        else:
            await self.app(scope, receive_within_limit, send)

    def _refusal(self, scope: Scope, max_bytes: int) -> tuple[int, str] | None:
        headers, rules = Headers(scope=scope), self.rules
        # Else any web page could reach the model, through a name of its own for this machine.
        is_guarded = rules.local and not rules.token and scope["path"] != "/health"
        if is_guarded and URL(scope=scope).hostname not in LOOPBACK:
            return 400, "Call this server as localhost. Under another name, it needs --token."
        if rules.token and scope["path"] not in OPEN_PATHS:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(token.strip().encode(), rules.token.encode())
            if scheme.lower() != "bearer" or not is_right:
                return 401, "Send this server's token, as `Authorization: Bearer TOKEN`."
        if int(headers.get("content-length", 0)) > max_bytes:
            return 413, rules.too_large
        return None
