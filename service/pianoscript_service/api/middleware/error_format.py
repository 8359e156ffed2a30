"""Rewrites Starlette's plain-text errors, as for a bad Range header or an oversized body, in the API's JSON format."""

from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pianoscript_service.api.errors import ApiError


class ErrorFormatMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def send_formatted(message: Message) -> None:
            nonlocal is_replaced
            if message["type"] == "http.response.start" and message["status"] >= 400:
                headers, status = Headers(raw=message["headers"]), HTTPStatus(message["status"])
                if is_replaced := headers.get("content-type") != "application/json":
                    range_header = {name: value for name, value in headers.items() if name == "content-range"}
                    response = ApiError(status, f"{status.phrase}.", headers=range_header).to_response()
                    await response(scope, receive, send)
            if not is_replaced:
                await send(message)

        await self._app(scope, receive, send_formatted)
