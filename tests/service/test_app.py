"""The application without a server: its OpenAPI names, its imports, its static files and its error mapping."""

import json
import mimetypes
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sqlalchemy.exc import OperationalError

from pianoscript_service.api.app import create_app
from pianoscript_service.api.errors import convert_exception
from tests.support.jobs import open_store

PUBLIC_NAMES = json.loads(Path(__file__).with_name("openapi_names.json").read_bytes())
"""Generated clients use these names. Entries may be added, but not changed."""


def create_client(data_directory):
    return TestClient(create_app(open_store(data_directory), None, threading.Event()), base_url="http://localhost")


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    return create_client(tmp_path_factory.mktemp("data")).get("/openapi.json").json()


def test_operation_ids_are_pinned(document):
    assert PUBLIC_NAMES["operation_ids"] == {
        f"{method.upper()} {path}": operation["operationId"]
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }


def test_schema_and_field_names_are_pinned_and_every_reference_resolves(document):
    schemas = document["components"]["schemas"]
    assert PUBLIC_NAMES["schema_fields"] == {
        name: " ".join(schema.get("properties") or schema["enum"]) for name, schema in schemas.items()
    }
    assert set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(document))) == set(schemas)


def test_the_server_imports_neither_torch_nor_the_worker():
    script = "import sys, pianoscript_service.server; print(*sys.modules)"
    module_names = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "pianoscript_service.api.app" in module_names
    assert not module_names & {"torch", "pianoscript_worker"}


def test_scripts_are_served_as_javascript_whatever_the_windows_registry_says(tmp_path):
    mimetypes.add_type("text/plain", ".js")
    assert create_client(tmp_path).get("/page/main.js").headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize(
    ("statement", "expected_code"),
    [("CREATE TABLE filler AS SELECT zeroblob(1000000)", "disk_full"), ('DROP TABLE "disk is full"', "unavailable")],
)
def test_a_full_database_is_recognized_by_its_error_code(tmp_path, statement, expected_code):
    with open_store(tmp_path).engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(OperationalError) as error:
            connection.exec_driver_sql(statement)
    assert convert_exception(error.value).code == expected_code
