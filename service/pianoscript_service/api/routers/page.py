"""Serves the practice page: static files that use the API as any other client does."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from pianoscript_service.api.dependencies import ContextDependency

STATIC_DIRECTORY = Path(__file__).parents[2] / "static"
STATIC_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; media-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
"""Allows only same-origin resources and no inline script. Verovio's SVG needs inline styles."""


def mount_page(app: FastAPI) -> None:
    # On Windows, `mimetypes` reads the registry, which can map .js to text/plain. Browsers refuse such a module.
    for extension, media_type in STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, extension)

    @app.get("/", include_in_schema=False)
    async def get_index(request: Request, context: ContextDependency, token: str = "") -> Response:
        if token:  # From the link that `serve` prints. The redirect removes it from the address bar.
            response = RedirectResponse("/", status_code=303)
            if context.authenticator and context.authenticator.redeem_sign_in_token(token):
                context.authenticator.start_session(request, response)
            return response
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY}
        return FileResponse(STATIC_DIRECTORY / "index.html", headers=headers)

    app.mount("/page", StaticFiles(directory=STATIC_DIRECTORY))
