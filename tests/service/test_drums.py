"""The drum jobs, and the drum chart of a transcription, through a real `pianoscript serve`."""

import io
import zipfile

import pretty_midi
import pytest

import pianoscript
from pianoscript import drums
from tests.support import drumming
from tests.support.jobs import parse_error
from tests.support.servers import has_torch


def post_drum_job(service, kind, path, headers=None, **fields):
    files = {"file": (path.name, path.read_bytes())}
    return service.http.post(f"/v1/drums/{kind}", files=files, data=fields, headers=headers)


def run_drum_job(service, kind, path, status="done", **fields):
    response = post_drum_job(service, kind, path, **fields)
    assert (response.status_code, response.json()["kind"]) == (202, kind), response.text
    return service.wait_for_job(response.json()["id"], status=status)


def download_file(service, job, name):
    return service.http.get(f"/v1/jobs/{job['id']}/files/{name}")


def parse_drum_tracks(response):
    return [track for track in pretty_midi.PrettyMIDI(io.BytesIO(response.content)).instruments if track.is_drum]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return drumming.save_inputs(tmp_path_factory.mktemp("drums"))


@pytest.fixture(scope="module")
def read_job(service, inputs):
    return run_drum_job(service, "read", inputs["bar"], tempo="60")


def test_a_read_job_matches_the_library(service, inputs, read_job):
    assert (read_job["answer"], read_job["summary"], read_job["songs"], read_job["has_audio"]) == (
        "A bar of 4/4",
        None,
        [],
        False,
    )
    assert download_file(service, read_job, "bar.json").json() == [
        stroke.to_json() for stroke in drums.read(inputs["bar"])
    ]
    assert [
        note.start
        for note in parse_drum_tracks(download_file(service, read_job, "bar.mid"))[0].notes
        if note.pitch == 38
    ] == [1, 3]
    with zipfile.ZipFile(io.BytesIO(service.http.get(f"/v1/jobs/{read_job['id']}/files.zip").content)) as archive:
        assert archive.read("bar.musicxml").count(b'<instrument id="snare"') == 2


def test_a_hit_is_classified(service, inputs):
    job = run_drum_job(service, "classify", inputs["kick"])
    assert (job["title"], job["answer"], download_file(service, job, "sample.json").json()["drum"]) == (
        "kick",
        "Kick",
        "kick",
    )
    assert not has_torch(service.server)


def test_a_style_job_has_its_styles_and_a_sandboxed_map(service, inputs):
    job = run_drum_job(service, "style", inputs["song"], title="</script><b>")
    groove, page = download_file(service, job, "groove.json").json(), download_file(service, job, "map.html")
    assert groove == drums.style(inputs["song"], pianoscript.Options(title="</script><b>")).to_json()
    assert job["answer"] == groove["styles"][0]["name"]
    assert "</script><b>" not in page.text
    for response in (page, service.http.get("/v1/drums/map")):
        policy = response.headers["content-security-policy"]
        assert policy.startswith("sandbox allow-scripts; default-src 'none';")
        assert response.headers["content-type"].startswith("text/html")


def test_song_routes_reject_drum_jobs_and_the_list_filters_by_kind(service, read_job):
    url = f"/v1/jobs/{read_job['id']}"
    for method, path in [
        ("GET", "/songs/1"),
        ("GET", "/songs/1/pages/1/score.svg"),
        ("GET", "/songs/1/drums.svg"),
        ("GET", "/corrections"),
        ("DELETE", "/corrections"),
        ("PUT", "/drums"),
    ]:
        response = service.http.request(method, url + path)
        assert parse_error(response) == (409, "conflict")
        assert "drums read job" in response.text
    assert parse_error(service.http.get(f"{url}/audio")) == (404, "not_found")
    jobs_by_kind = {
        kind: service.http.get("/v1/jobs", params={"kind": kind}).json()["jobs"] for kind in ("read", "transcribe")
    }
    assert read_job in jobs_by_kind["read"]
    assert read_job not in jobs_by_kind["transcribe"]


def test_invalid_input_fails_with_a_message_and_the_job_can_be_retried_and_deleted(service, inputs):
    job = run_drum_job(service, "read", inputs["kick"], "failed")
    assert job["error"].startswith("The file is not a picture")
    assert service.http.post(f"/v1/jobs/{job['id']}/retry").status_code == 202
    assert service.wait_for_job(job["id"], status="failed")["finished_at"] > job["finished_at"]
    assert service.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert not (service.directory / "data" / "jobs" / job["id"]).exists()
    for kind, fields in [("read", {"meter": "4"}), ("classify", {"transpose": "2"}), ("style", {"start": "soon"})]:
        assert parse_error(post_drum_job(service, kind, inputs["bar"], **fields)) == (422, "invalid_request")


def test_an_idempotency_key_belongs_to_one_kind_of_job(service, inputs):
    headers = {"Idempotency-Key": "one bar"}
    first_id, repeated_id = (post_drum_job(service, "read", inputs["bar"], headers).json()["id"] for _ in range(2))
    assert first_id == repeated_id
    assert parse_error(post_drum_job(service, "classify", inputs["bar"], headers)) == (409, "conflict")


def test_the_drum_chart_follows_a_correction(service, inputs):
    job = service.wait_for_job(service.submit_job(inputs["song"], drums="true", formats="midi"), status="done")
    assert job["files"] == ["transcription.json", "performance.mid", "score.mid", "drums.musicxml", "drums.pdf"]
    service.http.post(f"/v1/jobs/{job['id']}/corrections", json={"meter": "2/4"})
    assert 'id="bar-2-at-1.700' in service.http.get(f"/v1/jobs/{job['id']}/songs/1/drums.svg").text
    assert "<beats>2</beats>" in download_file(service, job, "drums.musicxml").text
    assert len(parse_drum_tracks(download_file(service, job, "score.mid"))) == 1
    assert parse_error(service.http.get(f"/v1/jobs/{job['id']}/songs/2/drums.svg")) == (404, "not_found")


def test_requesting_drums_from_a_recording_without_any_gives_a_warning(service, hymn_file):
    job = service.wait_for_job(service.submit_job(hymn_file, drums="true", formats="json"), status="done")
    assert (job["warnings"], job["songs"][0]["drums"]) == (["No drums were heard, so there is no drum chart."], False)


def test_drums_can_be_added_and_the_original_upload_stays_idempotent(service, inputs):
    headers = {"Idempotency-Key": "without drums"}
    job = service.wait_for_job(service.submit_job(inputs["song"], headers=headers, formats="midi"), status="done")
    assert parse_drum_tracks(download_file(service, job, "performance.mid")) == []

    job = service.http.put(f"/v1/jobs/{job['id']}/drums").json()
    assert (job, job["options"]["drums"], job["corrections"]) == (service.get_job(job["id"]), True, 0)
    assert download_file(service, job, "drums.pdf").content.startswith(b"%PDF")
    assert len(parse_drum_tracks(download_file(service, job, "performance.mid"))) == 1
    assert service.submit_job(inputs["song"], headers=headers, formats="midi") == job["id"]
