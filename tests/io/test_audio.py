"""Real-world files decode to the same samples as a plain WAV file, or raise an error that names the cause."""

import tracemalloc

import av
import numpy as np
import pytest
import soxr
from scipy.signal import correlate

import pianoscript
from pianoscript import InputError, Options
from pianoscript.io.audio import TARGET_RMS, open_audio
from tests.support import music, synth

MONO = synth.render_notes(music.make_hymn_notes(music.make_beat_times(8)), synth.synthesize_piano, 6)
STEREO = np.stack([MONO, MONO], 1)


def decode_file(path, *time_range):
    audio = open_audio(path, *time_range)
    return np.concatenate(list(audio.iterate_blocks(16000))), audio.warnings


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return decode_file(synth.save_wav(tmp_path_factory.mktemp("reference") / "reference.wav", STEREO))[0]


def compute_correlation(a, b):
    """The correlation at the best alignment, which codecs without gapless tags shift."""
    return correlate(a, b).max() / np.linalg.norm(a) / np.linalg.norm(b)


def write_media(path, codec, sample_rate=44100, *, container=None, video=False, sound=MONO, bit_rate=96000):
    if codec == "aac":  # FFmpeg's encoder hangs at 22,050 Hz and 96 kb/s.
        bit_rate = min(bit_rate, 3 * sample_rate)
    with av.open(str(path), "w", format=container) as output:
        video_stream = output.add_stream("mpeg4", 2, width=64, height=48) if video else None
        if sound is not None:
            stream = output.add_stream(codec, sample_rate, layout="mono", bit_rate=bit_rate)
            frame = av.AudioFrame.from_ndarray(
                soxr.resample(sound, synth.SAMPLE_RATE, sample_rate)[None], "flt", "mono"
            )
            frame.sample_rate, frame.pts = sample_rate, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        for _ in range(30 * video):
            output.mux(video_stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")))
    return path


FORMATS = {
    "a.mp3": ("libmp3lame",), "a.m4a": ("aac",), "a.wav": ("pcm_s24le", 96000), "a.flac": ("flac",),
    "a.ogg": ("libopus", 48000), "a.opus": ("libopus", 48000), "a.wma": ("wmav2",), "a.3gp": ("aac", 16000),
    "a.aiff": ("pcm_s16be",), "a.caf": ("alac",), "a.webm": ("libopus", 48000), "a.ac3": ("ac3", 48000),
    "a.aac": ("aac",), "a.w64": ("pcm_s16le",), "8-bit.wav": ("pcm_u8", 22050),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_sound_and_no_warning(tmp_path, reference, name):
    samples, warnings = decode_file(write_media(tmp_path / name, *FORMATS[name]))
    assert compute_correlation(samples, reference) > 0.98
    assert warnings == ()


def test_a_phone_voice_memo_in_amr_is_read(tmp_path):
    """FFmpeg's wheel has no AMR encoder, so these are 12.2 kbit/s frames of noise."""
    noise = np.random.default_rng(0)
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + b"".join(b"\x3c" + noise.bytes(31) for _ in range(100)))
    samples, warnings = decode_file(tmp_path / "a.amr")
    assert (len(samples), warnings) == (2 * 16000, ())


@pytest.mark.parametrize("name", ["phone.mp4", "phone.mov", "desk.mkv", "camera.ts"])
def test_the_sound_of_a_video_is_read_whole_though_the_video_track_is_longer(tmp_path, reference, name):
    samples, warnings = decode_file(write_media(tmp_path / name, "aac", video=True))
    assert compute_correlation(samples, reference) > 0.98
    assert warnings == ()


@pytest.mark.parametrize("name", ["wrong.wav", "wrong.m3u8", "wrong.mid", "no-extension"])
def test_the_extension_does_not_matter(tmp_path, reference, name):
    assert (
        compute_correlation(decode_file(write_media(tmp_path / name, "libmp3lame", container="mp3"))[0], reference)
        > 0.98
    )


HUM = 1e-5 * np.sin(np.arange(len(MONO)) * 0.007)
CHANNELS = {
    "mono": MONO,
    "very quiet": STEREO * 1e-4,
    "over full scale": STEREO * 30000,
    "left dead": np.stack([HUM, MONO], 1),
    "right dead": np.stack([MONO, 0 * MONO], 1),
    "opposite phase": np.stack([MONO, -MONO], 1),
    "offset": STEREO + 0.3,
    "5.1": np.stack([MONO] * 6, 1),
    "18 channels": np.stack([MONO * (i % 3 - 1) * -1 for i in range(18)], 1),
    "32 channels, two used": np.pad(STEREO, ((0, 0), (20, 10))),
}


@pytest.mark.parametrize("name", CHANNELS)
def test_gain_and_channel_layout_do_not_change_the_sound(tmp_path, reference, name):
    path = synth.save_wav(tmp_path / "a.wav", CHANNELS[name])
    np.testing.assert_allclose(decode_file(path)[0], reference, atol=1e-4)
    pair = np.concatenate(list(open_audio(path).iterate_blocks(16000, stereo=True)))
    np.testing.assert_allclose(pair, np.stack([reference, reference], 1), atol=1e-4)


def test_real_stereo_stays_stereo_at_the_standard_level(tmp_path):
    path = synth.save_wav(tmp_path / "a.wav", np.stack([MONO, 0.5 * MONO], 1))
    pair = np.concatenate(list(open_audio(path).iterate_blocks(44100, stereo=True)))
    assert pair[:, 0].std() == pytest.approx(2 * pair[:, 1].std())
    assert pair.mean(1).std() == pytest.approx(TARGET_RMS, rel=1e-3)


def test_a_change_of_rate_in_mid_file_keeps_time(tmp_path, reference):
    parts = [
        write_media(tmp_path / f"{sample_rate}.aac", "aac", sample_rate).read_bytes() for sample_rate in (44100, 22050)
    ]
    (tmp_path / "joined.aac").write_bytes(b"".join(parts))
    samples, _ = decode_file(tmp_path / "joined.aac")
    assert len(samples) / 16000 == pytest.approx(12, abs=0.2)
    assert compute_correlation(samples[len(reference) :], reference) > 0.98


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "a.flac", "a.opus", "a.webm", "a.wma"])
def test_a_time_range_is_that_slice_of_the_full_signal(tmp_path, name):
    path = write_media(tmp_path / name, *FORMATS[name])
    full_samples, range_samples = decode_file(path)[0], decode_file(path, 2.5, 4.5)[0]
    assert len(range_samples) == pytest.approx(32000, abs=2)
    assert correlate(full_samples, range_samples, "valid").argmax() / 16000 == pytest.approx(2.5, abs=0.003)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac", "a.aiff", "a.webm"])
def test_a_truncated_file_is_read_with_a_warning(tmp_path, name):
    path = write_media(tmp_path / name, *FORMATS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    samples, (warning,) = decode_file(path)
    assert 2 < len(samples) / 16000 < 4
    assert "truncated" in warning


def test_a_truncated_video_says_how_long_its_sound_should_be(tmp_path):
    path = write_media(tmp_path / "desk.mkv", "aac", video=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "of its 0:06" in decode_file(path)[1][0]


def test_a_few_nans_become_silence_with_a_warning(tmp_path, reference):
    corrupted = STEREO.copy()
    corrupted[::50000], corrupted[7::50000] = np.nan, np.inf
    samples, (warning,) = decode_file(synth.save_wav(tmp_path / "a.wav", corrupted))
    assert compute_correlation(samples, reference) > 0.999
    assert "NaN" in warning


def write_truncated_mp4(path):
    path.write_bytes(write_media(path, "aac", container="mp4").read_bytes()[:20000])


BAD_FILE_WRITERS = {
    "no such file": lambda path: None,
    "folder": lambda path: path.mkdir(),
    "empty": lambda path: path.touch(),
    "damaged, or is not audio": lambda path: path.write_text("Order of service\n" * 100),
    "index is missing": write_truncated_mp4,
    "no sound track": lambda path: write_media(path, None, container="mp4", video=True, sound=None),
    "no sound could be decoded": lambda path: synth.save_wav(path, MONO[:0]),
    "silent": lambda path: synth.save_wav(path, 0 * STEREO),
    "too short": lambda path: synth.save_wav(path, MONO[30000:38820]),
    "not numbers": lambda path: synth.save_wav(path, np.nan * STEREO),
    "MIDI file is damaged": lambda path: path.write_bytes(b"MThd\0\0\0\6\0\1"),
}


@pytest.mark.parametrize("cause", BAD_FILE_WRITERS)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, cause):
    BAD_FILE_WRITERS[cause](tmp_path / "song.mp3")
    with pytest.raises(InputError, match=cause):
        pianoscript.transcribe(tmp_path / "song.mp3")


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.mp3\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.mp3\n",
        "[playlist]\nFile1=other.mp3\n",
        "other.mp3\n",
    ],
)
def test_a_playlist_is_never_followed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "other.mp3", "libmp3lame")
    (tmp_path / "song.mp3").write_text(text)
    with pytest.raises(InputError, match="playlist"):
        open_audio(tmp_path / "song.mp3")


def test_a_range_must_lie_in_the_recording(tmp_path):
    with pytest.raises(InputError, match=r"past the end of the recording, which lasts 0:06"):
        open_audio(synth.save_wav(tmp_path / "a.wav", MONO), 30)
    with pytest.raises(InputError, match="after the start"):
        Options(start_s=5, end_s=5)


def write_five_hour_mp3(directory):
    with av.open(str(write_media(directory / "a.mp3", "libmp3lame", 8000, bit_rate=8000))) as container:
        (directory / "long.mp3").write_bytes(b"".join(bytes(packet) for packet in container.demux()) * 3000)
    return directory / "long.mp3"


def test_a_file_over_the_limit_is_refused_undecoded_but_a_range_of_it_is_read(tmp_path):
    write_five_hour_mp3(tmp_path)
    progress_reports = []
    with pytest.raises(InputError, match="limit of 4 hours"):
        open_audio(tmp_path / "long.mp3", on_progress=progress_reports.append)
    assert progress_reports == []
    assert len(decode_file(tmp_path / "long.mp3", 14500, 14510)[0]) == pytest.approx(160000, abs=4)


def test_memory_does_not_grow_beyond_the_cache_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("pianoscript.io.audio.MAX_CACHED_BYTES", 1 << 20)
    peaks = []
    for repeat_count in (5, 50):
        path = synth.save_wav(tmp_path / "a.wav", np.tile(MONO, repeat_count), subtype="PCM_16")
        tracemalloc.start()
        assert sum(map(len, open_audio(path).iterate_blocks(16000))) == repeat_count * 6 * 16000
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
