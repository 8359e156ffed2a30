"""The REST API of a real `pianoscript serve`."""

import io
import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import ANY
from urllib.parse import quote

import av
import pytest

from pianoscript.inference.self_test import EXAMPLE_AUDIO
from tests.io.test_audio import write_five_hour_mp3
from tests.service.processes import suspend_job_process
from tests.support.jobs import parse_error
from tests.support.scores import parse_printed_notes
from tests.support.servers import has_torch, wait_until


@pytest.fixture(scope="module")
def job_events(service):
    """The events of one job, from its upload to its end."""
    job_id = service.submit_job(EXAMPLE_AUDIO, title='Él & "Grace"\r\nX: <b>/..', start="0:00", end="14")
    with service.http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
        return [json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line.startswith("data: ")]


def test_progress_events_are_monotonic(job_events):
    assert "listening" in {event["stage"] for event in job_events}
    assert [event["progress"] for event in job_events] == sorted(event["progress"] for event in job_events)
    assert (job_events[-1]["status"], job_events[-1]["progress"]) == ("done", 1)
    assert job_events[-1]["summary"] == {
        "model": "builtin",
        "key": "Ab major",
        "tempo": 84,
        "meter": "3/4",
        "start": 0,
        "end": 14,
    }


def test_files_download_individually_and_as_a_zip(service, job_events):
    job = job_events[-1]
    file_contents = {name: service.http.get(f"/v1/jobs/{job['id']}/files/{name}").content for name in job["files"]}
    assert parse_printed_notes(file_contents["score.musicxml"].decode())
    assert file_contents["score.pdf"].startswith(b"%PDF")
    assert json.loads(file_contents["transcription.json"])["title"] == job["title"] == 'Él & "Grace"  X: <b>/..'
    zip_response = service.http.get(f"/v1/jobs/{job['id']}/files.zip")
    with zipfile.ZipFile(io.BytesIO(zip_response.content)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == file_contents
    assert zip_response.headers["content-disposition"].endswith(quote(job["title"], safe="") + ".zip")


@pytest.mark.parametrize("name", ["upload", "..%2Fupload", "..%2F..%2F..%2Fjobs.db", "%00"])
def test_only_listed_files_can_be_fetched(service, job_events, name):
    assert parse_error(service.http.get(f"/v1/jobs/{job_events[-1]['id']}/files/{name}")) == (404, "not_found")


def test_the_audio_is_playable_and_supports_range_requests(service, job_events):
    url = f"/v1/jobs/{job_events[-1]['id']}/audio"
    full_response, range_response = service.http.get(url), service.http.get(url, headers={"Range": "bytes=100-199"})
    assert (range_response.status_code, range_response.content) == (206, full_response.content[100:200])
    with av.open(io.BytesIO(full_response.content)) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) / 44100 == pytest.approx(14, abs=0.03)
    assert parse_error(service.http.get(url, headers={"Range": "bytes=99999999-"}))[0] == 416


def test_the_api_process_never_loads_torch_and_the_job_process_is_reused(service, job_events, hymn_file):
    job_process = service.wait_for_job_process(service.server)
    service.wait_for_job(service.submit_job(hymn_file, formats="midi"), status="done")
    assert not has_torch(service.server)
    assert service.wait_for_job_process(service.server) == job_process


def test_an_invalid_recording_fails_with_a_message_and_can_be_retried(service, tmp_path):
    (tmp_path / "notes.mp3").write_text("Order of service\n" * 50)
    job_id = service.submit_job(tmp_path / "notes.mp3")
    failed_job = service.wait_for_job(job_id, status="failed")
    assert failed_job["error"] == "The file is damaged, or is not audio, video or MIDI."
    assert parse_error(service.http.get(f"/v1/jobs/{job_id}/files.zip")) == (409, "conflict")
    assert service.http.post(f"/v1/jobs/{job_id}/retry").status_code == 202
    assert service.wait_for_job(job_id, status="failed")["finished_at"] > failed_job["finished_at"]


def test_a_missing_model_is_never_substituted(service):
    assert (
        "models pull keyboards"
        in service.wait_for_job(service.submit_job(EXAMPLE_AUDIO, model="keyboards"), status="failed")["error"]
    )


def test_cancelling_frees_the_worker_for_the_next_job(service, hymn_file):
    job_process, running_id = service.wait_for_job_process(service.server), service.submit_job(EXAMPLE_AUDIO)
    service.wait_for_job(running_id, status="running")
    suspend_job_process(service, job_process)
    second_id, third_id = service.submit_job(hymn_file, formats="json"), service.submit_job(hymn_file, formats="json")
    assert [service.get_job(job_id)["queue_position"] for job_id in (running_id, second_id, third_id)] == [None, 1, 2]
    for job_id in (second_id, running_id, running_id):
        assert service.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    job_process.resume()
    service.wait_for_job(third_id, status="done")
    assert (service.get_job(running_id)["files"], service.get_job(second_id)["started_at"]) == ([], None)
    assert f"Stopped job {running_id}: its lease was lost" in service.log
    for action in ("cancel", "retry"):
        assert parse_error(service.http.post(f"/v1/jobs/{third_id}/{action}")) == (409, "conflict")


def test_deleting_a_running_job_leaves_no_files(service):
    job_id = service.submit_job(EXAMPLE_AUDIO, name="../../evil.mp3")
    assert service.wait_for_job(job_id, stage="listening")["filename"] == "evil.mp3"
    assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    wait_until(lambda: not service.wait_until_ready()["workers"][0]["busy"])
    assert parse_error(service.http.get(f"/v1/jobs/{job_id}")) == (404, "not_found")
    assert [
        *service.directory.rglob(job_id),
        *service.directory.rglob("evil*"),
        *service.directory.glob("data/scratch/*"),
    ] == []


def test_a_repeated_upload_with_one_idempotency_key_is_one_job(service, hymn_file, tmp_path):
    headers = {"Idempotency-Key": "sunday"}
    with ThreadPoolExecutor(6) as pool:
        (job_id,) = set(pool.map(lambda _: service.submit_job(hymn_file, headers=headers, formats="json"), range(6)))
    assert parse_error(service.post_job(hymn_file, headers=headers, formats="midi")) == (409, "conflict")
    (other_file := tmp_path / hymn_file.name).write_bytes(hymn_file.read_bytes()[:-1] + b"x")
    assert parse_error(service.post_job(other_file, headers=headers, formats="json")) == (409, "conflict")
    assert parse_error(service.post_job(hymn_file, headers=headers, formats="json", drums="true")) == (409, "conflict")
    listed_ids = {job["id"] for job in service.http.get("/v1/jobs").json()["jobs"]}
    assert job_id in listed_ids
    assert {directory.name for directory in service.directory.glob("data/jobs/*")} == listed_ids


def test_pagination_lists_every_job_once_newest_first(service, hymn_file):
    created_ids = [service.submit_job(hymn_file, formats="json") for _ in range(5)]
    listed_ids, query = [], {"limit": 2}
    while query.get("cursor", True):
        page = service.http.get("/v1/jobs", params=query).json()
        listed_ids, query = listed_ids + [job["id"] for job in page["jobs"]], query | {"cursor": page["next_cursor"]}
    assert listed_ids[:5] == created_ids[::-1]
    assert listed_ids == [job["id"] for job in service.http.get("/v1/jobs").json()["jobs"]]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"model": "best"}, "model"),
        ({"start": "nan"}, "not a time"),
        ({"start": "9", "end": "3"}, "after the start"),
        ({"formats": "docx"}, "no format"),
        ({"tilte": "x"}, "only these fields"),
        ({"title": "x" * 5000}, "longer than"),
    ],
)
def test_an_invalid_option_is_rejected_with_its_cause(service, hymn_file, fields, expected_text):
    response = service.post_job(hymn_file, **fields)
    assert parse_error(response) == (422, "invalid_request")
    assert expected_text in response.json()["error"]["message"]


def test_empty_missing_and_overlong_recordings_are_rejected_on_upload(service, tmp_path):
    (tmp_path / "empty.mp3").touch()
    assert "empty" in service.post_job(tmp_path / "empty.mp3").text
    assert "4 hours" in service.post_job(write_five_hour_mp3(tmp_path)).text
    assert parse_error(service.http.post("/v1/jobs", json={})) == (422, "invalid_request")
    assert parse_error(service.http.put("/v1/jobs")) == (405, "method_not_allowed")


def test_readiness_and_metrics_describe_the_worker(service, job_events):
    (worker,) = service.wait_until_ready()["workers"]
    assert (worker["device"], worker["models"], worker["default_model"]) == ("cpu", ["builtin"], "builtin")
    metrics = service.http.get("/metrics").text
    assert "pianoscript_workers 1.0" in metrics
    assert 'route="/v1/jobs",status="202"' in metrics
    assert job_events[-1]["id"] not in metrics


def test_the_documentation_loads_nothing_from_other_hosts(service):
    page = service.http.get("/docs").text
    assert "//" not in page
    assert service.http.get("/static-offline-docs/swagger-ui-bundle.js").is_success


def test_schemathesis_finds_no_server_error(service, tmp_path):
    arguments = ["--checks", "not_a_server_error,response_schema_conformance", "--max-examples", "15", "--seed", "1"]
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{service.http.base_url}/openapi.json",
        *arguments,
    ]
    process = subprocess.run(
        [*command, "--phases", "examples,coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout
    assert "Traceback" not in service.log


def test_corrections_rewrite_the_files_are_stored_and_can_be_undone(service, hymn_file):
    job_id = service.submit_job(hymn_file, transpose="2", formats="musicxml,chart")
    url, original_job = f"/v1/jobs/{job_id}", service.wait_for_job(job_id, status="done")
    original_musicxml = service.http.get(f"{url}/files/score.musicxml").text
    assert (original_job["summary"]["key"], original_job["corrections"]) == ("D major", 1)

    corrections = [{"title": "<New>", "transpose": -4}, {"chord": {"at": 3.0, "symbol": "Bbm9"}}]
    for correction in corrections:
        job = service.http.post(f"{url}/corrections", json=correction).json()
    assert (job["title"], job["summary"]["key"], job) == ("<New>", "Ab major", service.get_job(job_id))
    assert "[Bbm9]" in service.http.get(f"{url}/files/chart.cho").text
    entries = service.http.get(f"{url}/corrections").json()["corrections"]
    assert all(e.items() >= c.items() for e, c in zip(entries, [{"transpose": 2}, *corrections], strict=True))

    for invalid_correction in (
        {},
        {"key": "H"},
        {"kye": "C"},
        {"delete_note": {"at": 1, "pitch": 1}},
        {"beat_one": 1e9},
    ):
        assert parse_error(service.http.post(f"{url}/corrections", json=invalid_correction)) == (422, "invalid_request")
    assert parse_error(service.http.post(f"{url}/corrections", json={"title": "x" * 99999})) == (413, "too_large")
    assert service.http.delete(f"{url}/corrections", params={"steps": 2}).json() == original_job | {"revision": ANY}
    assert service.http.get(f"{url}/files/score.musicxml").text == original_musicxml
    assert parse_error(service.http.delete(f"{url}/corrections", params={"steps": 2})) == (422, "invalid_request")
    assert len(list(service.directory.glob(f"data/jobs/{job_id}/*/"))) == 2


def test_a_song_is_served_by_revision_and_its_archive_is_rebuilt_if_missing(service, hymn_file):
    job = service.wait_for_job(service.submit_job(hymn_file, formats="json"), status="done")
    url = f"/v1/jobs/{job['id']}/songs"
    song = service.http.get(f"{url}/1", params={"revision": job["revision"]}).json()
    assert ([chord["names"]["numbers"]["text"] for chord in song["chords"]], job["has_audio"]) == (list("1451"), False)
    (archive_path,) = service.directory.glob(f"data/jobs/{job['id']}/*/practice-*")
    archive_path.unlink()
    assert service.http.get(f"{url}/1").json() == song
    assert service.http.get(f"{url}/1/pages/1/score.svg").text.count('class="measure"') == len(song["bars"])

    for missing_path in ("2", "1/pages/0/notes", "1/pages/2/score.svg"):
        assert parse_error(service.http.get(f"{url}/{missing_path}")) == (404, "not_found")
    service.http.post(f"/v1/jobs/{job['id']}/corrections", json={"transpose": 1})
    assert parse_error(service.http.get(f"{url}/1", params={"revision": job["revision"]})) == (409, "conflict")


def test_a_title_that_no_font_can_print_gives_a_warning(service, hymn_file):
    job = service.wait_for_job(service.submit_job(hymn_file, title="Joy 🙏 \u0378", formats="pdf"), status="done")
    (warning,) = [warning for warning in job["warnings"] if warning.startswith("No installed font")]
    assert "u0378" in warning  # U+0378 is unassigned, so no machine has a font for it.
