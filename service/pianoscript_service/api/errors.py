"""Maps every exception to an HTTP status and the body {"error": {"code": ..., "message": ...}}."""

import errno
import logging
import sqlite3
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pianoscript import InputError
from pianoscript.core.text import sanitize_text
from pianoscript_jobs.db.job_repository import QueueFullError
from pianoscript_jobs.store import FilesInUseError

logger = logging.getLogger(__name__)
ERROR_CODES = {
    413: "too_large",
    416: "range_not_satisfiable",
    422: "invalid_request",
    429: "queue_full",
    500: "internal",
    503: "unavailable",
    507: "disk_full",
}
"""The code of any other status is its `HTTPStatus` name in lower case."""
DISK_FULL_MESSAGE = "The server's disk is full. Delete some jobs or free some space, then try again."


class ErrorDetail(BaseModel):
    code: str = Field(description="Machine-readable", examples=["not_found"])
    message: str = Field(description="Human-readable", examples=["There is no such job."])


class ErrorBody(BaseModel):
    error: ErrorDetail


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request was refused"},
    "5XX": {"model": ErrorBody, "description": "The service cannot do this now"},
}


class ApiError(Exception):
    def __init__(self, status: int, message: str, *, code: str = "", headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
        self.code = code or ERROR_CODES.get(status) or HTTPStatus(status).name.lower()

    def to_response(self) -> JSONResponse:
        body = ErrorBody(error=ErrorDetail(code=self.code, message=sanitize_text(str(self))))
        return JSONResponse(body.model_dump(), self.status, self.headers)


def add_exception_handlers(app: FastAPI) -> None:
    async def handle_exception(request: Request, error: Exception) -> JSONResponse:
        return convert_exception(error).to_response()

    # Starlette re-raises an exception that only the handler of `Exception` matches, so the expected ones are listed.
    client_errors = (ApiError, InputError, HTTPException, RequestValidationError, ValidationError, ClientDisconnect)
    for error_type in (*client_errors, QueueFullError, FilesInUseError, OperationalError, OSError, Exception):
        app.add_exception_handler(error_type, handle_exception)


def convert_exception(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case InputError():
            return ApiError(422, str(error))
        case RequestValidationError() | ValidationError():
            first_error = error.errors()[0]
            return ApiError(422, f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}.")
        case HTTPException():
            return ApiError(error.status_code, f"{error.detail}.", headers=error.headers)
        case ClientDisconnect():
            return ApiError(400, "The client disconnected during the upload.")
        case QueueFullError():
            return ApiError(429, str(error), headers={"Retry-After": "30"})
        case FilesInUseError():
            return ApiError(409, f"{error} Try again when they are not in use.")
        case (
            OSError(errno=errno.ENOSPC | errno.EDQUOT)
            | OperationalError(orig=sqlite3.Error(sqlite_errorcode=sqlite3.SQLITE_FULL))
        ):
            return ApiError(507, DISK_FULL_MESSAGE)
        case FileNotFoundError():
            return ApiError(404, "The job's files have been deleted.")
        case OperationalError():
            logger.error("The job database failed: %s", error.orig)
            return ApiError(503, "The job database cannot be reached; try again.", headers={"Retry-After": "5"})
    logger.error("A request failed: %r", error)
    return ApiError(500, "PianoScript had an internal error. The server's log has the details.")
