"""Encodes a recording as a stereo MP3 for browsers. The bit rate is constant, so that seeking is exact."""

from pathlib import Path

import av

from pianoscript.io.audio import Audio

MP3_SAMPLE_RATE, MP3_BIT_RATE = 44100, 128_000
FAST_ENCODER_OPTIONS = {"compression_level": "7", "reservoir": "0"}
"""With the bit reservoir on, av 19 fails to flush the encoder: "lame: output buffer too small"."""


def write_mp3(audio: Audio, target: Path) -> None:
    with target.open("wb") as file, av.open(file, "w", format="mp3") as container:
        stream = container.add_stream(
            "mp3", MP3_SAMPLE_RATE, FAST_ENCODER_OPTIONS, layout="stereo", bit_rate=MP3_BIT_RATE
        )
        for block in audio.iterate_blocks(MP3_SAMPLE_RATE, stereo=True):
            if len(block):
                frame = av.AudioFrame.from_ndarray(block.clip(-1, 1).reshape(1, -1), "flt", "stereo")
                frame.sample_rate = MP3_SAMPLE_RATE
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
