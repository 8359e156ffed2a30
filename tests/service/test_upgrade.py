"""A data directory of the first release (job table 1, transcription.json 1) opens whole.

data-format-1.tar.xz has `data/` as that release's `serve` left it, and in `expected.json` what it served from it:

single   one song with title, chord, note and transposition corrections; only some of its files are written
several  three songs, after a chord correction, a split and a removal
band     an uncorrected song with `drums=true`
hit      a classify job
queued   a transcription that no worker has started
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support import servers
from tests.support.jobs import read_zip

TRANSCRIPTIONS = ["single", "several", "band"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("upgrade")
    with tarfile.open(Path(__file__).with_name("data-format-1.tar.xz")) as archive:
        archive.extractall(directory)
    return directory


@pytest.fixture(scope="module")
def expected_jobs(directory):
    return json.loads((directory / "expected.json").read_bytes())


@pytest.fixture(scope="module")
def service(directory):
    with servers.ServiceHarness(directory) as service:
        service.start_server()
        yield service


def select_expected_keys(actual, expected):
    """Return `actual` without the keys that `expected` lacks, at any depth."""
    if isinstance(expected, dict):
        return {key: select_expected_keys(actual[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [select_expected_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def read_songs(service, job):
    songs = []
    for number in range(1, len(job["songs"]) + 1):
        url, query = f"/v1/jobs/{job['id']}/songs/{number}", {"revision": job["revision"]}
        song = service.http.get(url, params=query).json()
        notes = service.http.get(f"{url}/pages/1/notes", params=query).json()["notes"]
        chords = [chord["names"]["letters"]["text"] for chord in song["chords"]]
        songs.append(
            {"style": song["style"], "chords": chords, "notes": [[n["start"], n["pitch"], n["hand"]] for n in notes]}
        )
    return songs


def test_every_job_is_listed_and_the_queued_one_runs(service, expected_jobs):
    listed_jobs = {job["id"]: job for job in service.http.get("/v1/jobs").json()["jobs"]}
    assert set(listed_jobs) == {expected["job"]["id"] for expected in expected_jobs.values()}
    for name in (*TRANSCRIPTIONS, "hit"):
        expected_job = expected_jobs[name]["job"]
        assert select_expected_keys(listed_jobs[expected_job["id"]], expected_job) == expected_job
    job = service.wait_for_job(expected_jobs["queued"]["job"]["id"], status="done")
    assert (job["summary"]["key"], job["files"]) == ("Bb major", ["transcription.json", "chart.pdf", "chart.cho"])


@pytest.mark.parametrize("name", ["band", "hit"])
def test_a_complete_revision_is_served_as_it_was_stored(service, expected_jobs, name):
    job = expected_jobs[name]["job"]
    revision_directory = service.settings["data"] / "jobs" / job["id"] / job["revision"]
    stored_files = {name: (revision_directory / name).read_bytes() for name in job["files"]}
    assert read_zip(service.http.get(f"/v1/jobs/{job['id']}/files.zip")) == stored_files


@pytest.mark.parametrize("name", TRANSCRIPTIONS)
def test_a_transcription_opens_whole_and_takes_further_corrections(service, expected_jobs, name):
    expected = expected_jobs[name]
    url, job = f"/v1/jobs/{expected['job']['id']}", service.get_job(expected["job"]["id"])
    assert select_expected_keys(job, expected["job"]) == expected["job"]
    songs = read_songs(service, job)
    assert select_expected_keys(songs, expected["songs"]) == expected["songs"]
    assert 'class="measure"' in service.http.get(f"{url}/songs/1/pages/1/score.svg").text
    files = read_zip(service.http.get(f"{url}/files.zip"))
    assert list(files) == job["files"]
    assert {name: files[name].decode() for name in expected["charts"]} == expected["charts"]
    corrections = service.http.get(f"{url}/corrections").json()["corrections"]
    assert select_expected_keys(corrections, expected["corrections"]) == expected["corrections"]

    correction = {"song_id": job["songs"][0]["id"], "chord": {"at": job["songs"][0]["start"] + 1, "symbol": "E13"}}
    corrected_job = service.http.post(
        f"{url}/corrections", json=correction, params={"revision": job["revision"]}
    ).json()
    assert read_songs(service, corrected_job)[0]["chords"][0] == "E13"
    assert [song["id"] for song in corrected_job["songs"]] == [song["id"] for song in job["songs"]]
    assert read_songs(service, service.http.delete(f"{url}/corrections").json()) == songs

    while corrections:  # From the middle, by the ids that were listed before the document was rewritten.
        removed_id = corrections.pop(len(corrections) // 2)["id"]
        assert service.http.delete(f"{url}/corrections/{removed_id}").status_code == 200
        assert service.http.get(f"{url}/corrections").json()["corrections"] == corrections
    assert read_songs(service, service.get_job(job["id"]))[0]["chords"][:4] == ["C", "F", "G", "C"]
