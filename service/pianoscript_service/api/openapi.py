"""The OpenAPI document's public names. Generated clients use them, so they do not follow renames in the source.

Each route sets its `operation_id`; `PracticeModel` pins the names of its subclasses; the others are pinned here.
"""

from typing import Any

from fastapi import FastAPI, Response

from pianoscript.notation.model import Style
from pianoscript_jobs.db.entities import TranscriptionSummary
from pianoscript_service.api import schemas

PUBLIC_SCHEMA_NAMES: dict[type, str] = {
    schemas.CorrectionList: "Log",
    schemas.JobOptions: "Request",
    schemas.SessionStatus: "Session",
    TranscriptionSummary: "Summary",
    Style: "Style",
}


def describe_response(*media_types: str) -> dict[str, Any]:
    """Return the route arguments that document a non-JSON response."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {} for media_type in media_types}}}}


def pin_schema_names(app: FastAPI) -> None:
    """Make `app.openapi` use `PUBLIC_SCHEMA_NAMES` instead of class names."""
    generate_document = app.openapi
    public_names = {cls.__name__: name for cls, name in PUBLIC_SCHEMA_NAMES.items()}

    def rename_references(node: Any) -> Any:
        match node:
            case {"$ref": str(reference)}:
                prefix, _, name = reference.rpartition("/")
                return node | {"$ref": f"{prefix}/{public_names.get(name, name)}"}
            case dict():
                return {key: rename_references(value) for key, value in node.items()}
            case list():
                return [rename_references(item) for item in node]
        return node

    def get_document() -> dict[str, Any]:
        document: dict[str, Any] = rename_references(generate_document())
        components = document["components"]
        renamed = {public_names.get(name, name): schema for name, schema in components["schemas"].items()}
        components["schemas"] = {name: renamed[name] | {"title": name} for name in sorted(renamed)}
        return document

    app.openapi = get_document  # type: ignore[method-assign]
