"""Several clients of one finished job: stale revisions, repeated requests, concurrent downloads and views."""

import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import music, servers
from tests.support.jobs import parse_error, read_zip


@pytest.fixture(scope="module")
def three_songs_file(tmp_path_factory):
    return music.save_midi(tmp_path_factory.mktemp("songs") / "sunday.mid", music.make_service_notes())


@pytest.fixture(scope="module")
def second_server(service, tmp_path_factory):
    """Another API process on the same data directory. It shares no memory with the first, like a restarted one."""
    with servers.ServiceHarness(tmp_path_factory.mktemp("second"), data=service.settings["data"]) as harness:
        harness.start_server("--no-worker")
        yield harness


def create_job(service, path, **fields):
    """Return the URL of a finished job, and the job."""
    job = service.wait_for_job(service.submit_job(path, **fields), status="done")
    return f"/v1/jobs/{job['id']}", job


def post_correction(service, url, correction, key=None, **query):
    headers = {"Idempotency-Key": key} if key else {}
    return service.http.post(f"{url}/corrections", json=correction, params=query, headers=headers)


@pytest.mark.parametrize("song_list_edit", [{"song": 1, "remove_song": True}, {"split_at": 35.0}])
def test_a_stale_client_can_neither_edit_nor_download(service, three_songs_file, song_list_edit):
    url, stale_job = create_job(service, three_songs_file, formats="midi")
    job = post_correction(service, url, song_list_edit, revision=stale_job["revision"]).json()
    assert len(job["songs"]) != 3

    query = {"revision": stale_job["revision"]}
    paths = ["files/02/score.mid", "files/03/score.mid", "files.zip", "songs/2", "songs/2/pages/1/notes", "corrections"]
    responses = [
        post_correction(service, url, {"song": 2, "transpose": 1}, **query),
        service.http.delete(f"{url}/corrections", params=query),
        *(service.http.get(f"{url}/{path}", params=query) for path in paths),
    ]
    assert {parse_error(response) for response in responses} == {(409, "conflict")}
    assert service.get_job(job["id"]) == job
    assert service.http.get(f"{url}/files/02/score.mid", params={"revision": job["revision"]}).is_success


def test_of_simultaneous_corrections_to_one_revision_only_one_applies(service, second_server, hymn_file):
    url, job = create_job(service, hymn_file, formats="json")

    def post_title(index):
        server = (service, second_server)[index % 2]
        return post_correction(server, url, {"title": f"Title {index}"}, revision=job["revision"]).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(post_title, range(4))) == [200, 409, 409, 409]
    assert service.get_job(job["id"])["corrections"] == 1


def test_simultaneous_corrections_without_a_revision_all_apply(service, second_server, hymn_file):
    url, job = create_job(service, hymn_file, formats="json")
    with ThreadPoolExecutor(4) as pool:
        responses = pool.map(lambda s: post_correction(s, url, {"title": "New"}), [service, second_server] * 2)
        assert sorted(response.json()["corrections"] for response in responses) == [1, 2, 3, 4]
    assert len(list(service.directory.glob(f"data/jobs/{job['id']}/*/transcription.json"))) <= 3


def test_a_repeated_correction_acts_once(service, second_server, hymn_file):
    url, original_job = create_job(service, hymn_file, formats="json")

    def post_half_speed(server):
        return post_correction(server, url, {"speed": "half"}, "click", revision=original_job["revision"])

    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(post_half_speed, [service, second_server] * 2))
    job = service.get_job(original_job["id"])
    assert [response.json() for response in responses] == [job] * 4
    (correction_id,) = job["songs"][0]["correction_ids"]
    assert {response.headers["location"] for response in responses} == {f"{url}/corrections/{correction_id}"}
    assert (job["corrections"], job["summary"]["tempo"]) == (1, original_job["summary"]["tempo"] / 2)

    job = service.http.delete(f"{url}/corrections").json()
    assert post_half_speed(second_server).json() == job  # A late retry does not restore what was undone.
    assert parse_error(post_correction(service, url, {"speed": "double"}, "click")) == (409, "conflict")


def test_a_repeated_undo_acts_once(service, second_server, hymn_file):
    url, _ = create_job(service, hymn_file, formats="json", transpose="1")
    post_correction(service, url, {"title": "New"})
    for server in (service, second_server, service):
        assert server.http.delete(f"{url}/corrections", headers={"Idempotency-Key": "undo"}).json()["corrections"] == 1


def test_a_repeated_delete_succeeds_only_with_its_key(service, second_server, hymn_file):
    url, _ = create_job(service, hymn_file, formats="json")
    location = post_correction(service, url, {"title": "New"}).headers["location"]
    for server in (service, second_server):
        assert server.http.delete(location, headers={"Idempotency-Key": "delete"}).json()["corrections"] == 0
    post_correction(service, url, {"title": "New"})  # Equal to the deleted one, but not reachable by its id.
    assert parse_error(service.http.delete(location)) == (404, "not_found")


def test_the_corrections_of_a_song_are_listed_and_any_one_can_be_removed(service, three_songs_file):
    url, original_job = create_job(service, three_songs_file, formats="chart", paper="letter")
    song_ids = [song["id"] for song in original_job["songs"]]
    corrections = [
        {"chord": {"at": 83.5, "symbol": "Fm9"}},
        {"song": 3, "title": "Last"},
        {"song_id": song_ids[1], "transpose": 1},
        {"song": 1, "remove_song": True},
    ]
    locations = [post_correction(service, url, correction).headers["location"] for correction in corrections]
    assert [song["id"] for song in service.get_job(original_job["id"])["songs"]] == song_ids[1:]

    paper, chord, transposition = service.http.get(f"{url}/corrections", params={"song": 1}).json()["corrections"]
    assert (paper["song_id"], paper["paper"], transposition["song_id"]) == (None, "letter", song_ids[1])
    assert locations[0] == f"{url}/corrections/{chord['id']}"
    assert "Fm9" in chord["description"]
    assert parse_error(service.http.get(f"{url}/corrections", params={"song": 3})) == (404, "not_found")

    assert parse_error(service.http.delete(locations[2], params={"revision": original_job["revision"]}))[0] == 409
    job = service.http.delete(locations[2]).json()
    assert [(song["id"], song["key"]) for song in job["songs"]] == [(song_ids[1], "Eb major"), (song_ids[2], "A major")]
    assert (job["corrections"], job["songs"][1]["title"]) == (4, "Last")
    assert "[Fm9]" in service.http.get(f"{url}/files/01/chart.cho").text


def test_a_correction_is_read_in_the_view_that_it_was_made_in(service, hymn_file):
    url, _ = create_job(service, hymn_file, formats="chart")
    job = post_correction(service, url, {"chord": {"at": 3.0, "symbol": "Em9"}}, transpose=2).json()
    assert job["summary"]["key"] == "C major"
    assert "[Dm9]" in service.http.get(f"{url}/files/chart.cho").text
    assert "[Am9]" in service.http.get(f"{url}/files/chart.cho", params={"key": "G"}).text


def test_a_refused_correction_does_not_use_its_key(service, hymn_file):
    url, _ = create_job(service, hymn_file, formats="json")
    assert parse_error(post_correction(service, url, {"beat_one": 1e9}, "key")) == (422, "invalid_request")
    assert parse_error(post_correction(service, url, {"title": "New"}, "key", revision="old")) == (409, "conflict")
    assert post_correction(service, url, {"title": "New"}, "key").json()["title"] == "New"


def test_every_download_is_one_whole_revision_while_corrections_arrive(service, second_server, hymn_file):
    url, job = create_job(service, hymn_file, title="Revision 0")
    stop_event = threading.Event()

    def post_corrections():
        for number in itertools.count(1):
            post_correction(service, url, {"title": f"Revision {number}"}).raise_for_status()
            if stop_event.is_set():
                return

    def download_files(server):
        titles = set()
        while len(titles) < 3 and not corrections.done():
            files = read_zip(server.http.get(f"{url}/files.zip"))
            assert list(files) == job["files"]
            title = json.loads(files["transcription.json"])["title"]
            assert set(re.findall(rb"Revision \d+", files["chart.cho"] + files["score.musicxml"])) == {title.encode()}
            assert server.http.get(f"{url}/files/score.pdf").content.rstrip().endswith(b"%%EOF")
            assert server.http.get(f"{url}/songs/1/pages/1/score.svg").is_success
            titles.add(title)

    with ThreadPoolExecutor(3) as pool:
        corrections = pool.submit(post_corrections)
        try:
            list(pool.map(download_files, [service, second_server]))
        finally:
            stop_event.set()
        corrections.result()
    post_correction(service, url, {"title": "Last"})
    assert len(list(service.directory.glob(f"data/jobs/{job['id']}/*/"))) == 2


def test_a_view_applies_to_one_request_and_changes_nothing(service, hymn_file):
    url, job = create_job(service, hymn_file, formats="chart", transpose="1")
    default_files = read_zip(service.http.get(f"{url}/files.zip"))
    default_song = service.http.get(f"{url}/songs/1").json()

    assert "[4]" in service.http.get(f"{url}/files/chart.cho", params={"symbols": "numbers"}).text
    view = {"transpose": 2, "level": "simple", "paper": "letter"}
    files = read_zip(service.http.get(f"{url}/files.zip", params=view))
    assert b"{key: D}" in files["chart.cho"]
    assert files["transcription.json"] == default_files["transcription.json"]
    song = service.http.get(f"{url}/songs/1", params=view).json()
    assert (song["key"], song["style"]) == ("D major", default_song["style"] | view)
    pitches = [
        [note["pitch"] for note in service.http.get(f"{url}/songs/1/pages/1/notes", params=query).json()["notes"]]
        for query in ({}, {"transpose": 0})
    ]
    assert pitches[0] == [pitch + 1 for pitch in pitches[1]]
    svg = service.http.get(f"{url}/songs/1/pages/1/score.svg", params=view).text
    assert set(re.findall(r'id="([^"]+)"', svg)) >= {chord["id"] for chord in song["chords"]}

    assert service.get_job(job["id"]) == job
    assert service.http.get(f"{url}/songs/1").json() == default_song
    assert read_zip(service.http.get(f"{url}/files.zip")) == default_files


@pytest.mark.parametrize("query", [{"symbols": "roman"}, {"transpose": 13}])
def test_an_invalid_view_is_refused_by_name(service, hymn_file, query):
    url, _ = create_job(service, hymn_file, formats="json")
    response = service.http.get(f"{url}/files.zip", params=query)
    assert parse_error(response) == (422, "invalid_request")
    assert next(iter(query)) in response.json()["error"]["message"]


def test_an_upload_option_that_the_music_refuses_loses_neither_the_result_nor_the_other_options(service, hymn_file):
    url, job = create_job(service, hymn_file, formats="chart", meter="6/8", swing="eighths", transpose="2")
    assert (job["summary"]["meter"], job["summary"]["key"]) == ("6/8", "D major")
    (warning,) = job["warnings"]
    assert "swing=eighths" in warning
    assert "/corrections" in warning
    assert parse_error(post_correction(service, url, {"chord": {"at": 999, "symbol": "C"}})) == (422, "invalid_request")
    assert service.get_job(job["id"]) == job
    assert post_correction(service, url, {"meter": "4/4", "swing": "eighths"}).json()["summary"]["meter"] == "4/4"
