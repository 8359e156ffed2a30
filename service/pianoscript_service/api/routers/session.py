"""Endpoints for a browser's session cookie: its audio element, downloads and event streams cannot send a token."""

from fastapi import APIRouter, Request, Response

from pianoscript_service.api.authenticator import create_unauthorized_error
from pianoscript_service.api.dependencies import ContextDependency
from pianoscript_service.api.schemas import SessionStatus

router = APIRouter(prefix="/v1/session", tags=["session"])


@router.get("", operation_id="read_session")
async def get_session(request: Request, context: ContextDependency) -> SessionStatus:
    """Whether this client may use the service. This needs no key."""
    if (authenticator := context.authenticator) is None:
        return SessionStatus(needs_key=False, signed_in=True)
    is_signed_in = authenticator.has_bearer_token(request) or authenticator.has_session_cookie(request)
    return SessionStatus(needs_key=True, signed_in=is_signed_in)


@router.post("", operation_id="sign_in", status_code=204)
async def create_session(request: Request, response: Response, context: ContextDependency) -> None:
    """Exchanges the bearer token for a cookie that is valid for 30 days, in same-origin requests only."""
    if authenticator := context.authenticator:
        if not authenticator.has_bearer_token(request):
            raise create_unauthorized_error()
        authenticator.start_session(request, response)


@router.delete("", operation_id="sign_out", status_code=204)
def delete_session(request: Request, response: Response, context: ContextDependency) -> None:
    """Revokes the cookie, including any copy of it, and removes it from this browser."""
    if context.authenticator:
        context.authenticator.end_session(request, response)
