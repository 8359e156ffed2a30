"""Authenticates each request before its body is read, and adds security headers to each response."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pianoscript_service.api.authenticator import Authenticator, create_unauthorized_error
from pianoscript_service.api.errors import ApiError

PUBLIC_PATH = re.compile(
    r"/(|docs|openapi\.json|static-offline-docs/[\w.-]+|page/([\w-]+/)*[\w-]+\.\w+|v1/health|v1/session)"
)
LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip")
SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class AuthMiddleware:
    def __init__(self, app: ASGIApp, authenticator: Authenticator | None) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        request, is_event_stream, is_closed = HTTPConnection(scope), False, False
        is_public = bool(PUBLIC_PATH.fullmatch(scope["path"]))

        async def send_checked(message: Message) -> None:
            nonlocal is_event_stream, is_closed
            if is_closed:
                return
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(SECURITY_HEADERS)
                headers.setdefault("Cache-Control", "private, no-cache")
                is_event_stream = headers.get("content-type", "").startswith("text/event-stream")
            elif is_event_stream and self._check_access(request, is_public=is_public):
                # The session has ended. Once the response is complete, the endpoint receives a disconnect.
                message, is_closed = {"type": "http.response.body"}, True
            await send(message)

        error = self._check_access(request, is_public=is_public)
        return await (error.to_response() if error else self._app)(scope, receive, send_checked)

    def _check_access(self, request: HTTPConnection, *, is_public: bool) -> ApiError | None:
        headers = request.headers
        if self._authenticator is not None:
            if is_public or self._authenticator.has_bearer_token(request):
                return None
            if not self._authenticator.has_session_cookie(request):
                return create_unauthorized_error()
            if not _is_same_origin(headers, request.scope["method"]):
                return ApiError(403, "Other web sites cannot use this browser's session.")
            return None
        # --no-key. These checks stop DNS rebinding and cross-site requests, but only a proxy that identifies itself.
        if any(PROXY_HEADER.fullmatch(name) for name in headers):
            return ApiError(403, "With --no-key, the service refuses requests that a proxy has forwarded.")
        host = headers.get("host", "")
        if not LOOPBACK_HOST.fullmatch(host):
            return ApiError(403, "With --no-key, the service responds only to localhost.")
        is_cross_origin = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_public
        if is_cross_origin or headers.get("origin", f"http://{host}") != f"http://{host}":
            return ApiError(403, "With --no-key, other web sites cannot use the service.")
        return None


def _is_same_origin(headers: Headers, method: str) -> bool:
    """Check the origin, because SameSite treats another port or a sibling subdomain as the same site."""
    if fetch_site := headers.get("sec-fetch-site"):
        return fetch_site in ("same-origin", "none")
    # Over plain HTTP, browsers omit Sec-Fetch-Site, but send Origin with every method that can modify a job.
    if origin := headers.get("origin"):
        return origin.partition("://")[2] == headers.get("host")
    return method in ("GET", "HEAD")
