"""Checks the API key, sent as a bearer token or proved by a session cookie. Times are in seconds."""

import hashlib
import hmac
import secrets
import time
from contextlib import suppress
from pathlib import Path

from itsdangerous import BadSignature, TimestampSigner
from starlette.requests import HTTPConnection
from starlette.responses import Response

from pianoscript_service.api.errors import ApiError

SESSION_TTL_S = 30 * 24 * 3600
COOKIE_PATH = "/v1"


class Authenticator:
    """A session cookie is a random id and a timestamp, signed with `api_key`, so changing the key ends every session.

    A revoked id is an empty file in the data directory, not a row, so that signing in and out work, and sessions can be
    checked without blocking, while the database is locked or down.
    """

    def __init__(self, api_key: str, data_directory: Path) -> None:
        self._api_key, self._revoked_directory = api_key, data_directory / "revoked-sessions"
        self._revoked_directory.mkdir(exist_ok=True)
        self._signer = TimestampSigner(api_key, salt="pianoscript-session", digest_method=hashlib.sha256)
        # Browsers share cookies between ports, so two services on one host need different names.
        self._cookie_name = f"pianoscript-{self._signer.get_signature('cookie-name').decode()[:8]}"
        self._sign_in_token: str | None = None

    def create_sign_in_token(self) -> str:
        """Return a token that starts one session, and only in this process. Unlike the key, it may be logged."""
        self._sign_in_token = secrets.token_hex(16)
        return self._sign_in_token

    def redeem_sign_in_token(self, token: str) -> bool:
        if self._sign_in_token is None or not hmac.compare_digest(token.encode(), self._sign_in_token.encode()):
            return False
        self._sign_in_token = None
        return True

    def has_bearer_token(self, request: HTTPConnection) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.encode("latin-1"), self._api_key.encode())

    def has_session_cookie(self, request: HTTPConnection) -> bool:
        return self._get_session_id(request) is not None

    def start_session(self, request: HTTPConnection, response: Response) -> None:
        """Set the cookie. A current session keeps its id, so that one sign-out revokes the replaced cookie too."""
        response.set_cookie(
            self._cookie_name,
            self._signer.sign(self._get_session_id(request) or secrets.token_hex(16)).decode(),
            max_age=SESSION_TTL_S,
            path=COOKIE_PATH,
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )

    def end_session(self, request: HTTPConnection, response: Response) -> None:
        if session_id := self._get_session_id(request):
            (self._revoked_directory / session_id).touch()
            for path in self._revoked_directory.iterdir():
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < time.time() - SESSION_TTL_S:  # Its cookie has expired.
                        path.unlink()
        response.delete_cookie(self._cookie_name, path=COOKIE_PATH)

    def _get_session_id(self, request: HTTPConnection) -> str | None:
        """Return the id in the request's cookie, or None if that is missing, forged, expired or revoked."""
        try:
            session_id = self._signer.unsign(request.cookies.get(self._cookie_name, ""), SESSION_TTL_S).decode()
        except BadSignature:
            return None
        is_valid = session_id.isalnum() and not (self._revoked_directory / session_id).exists()
        return session_id if is_valid else None


def create_unauthorized_error() -> ApiError:
    message = (
        'Send the header "Authorization: Bearer KEY". '
        "KEY is PIANOSCRIPT_API_KEY, or else the content of the file api-key in the service's data directory."
    )
    return ApiError(401, message, headers={"WWW-Authenticate": "Bearer"})
