"""Decodes a time range of a media file with PyAV, into float32 blocks at the file's own sample rate and channels.

Times are in seconds from the first audio frame. A tick is one unit of the stream's time base.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from numpy.typing import NDArray

from pianoscript.core.errors import InputError
from pianoscript.core.options import MAX_DURATION_S, create_duration_error, parse_time

Samples = NDArray[np.float32]

# Without these lists, FFmpeg follows a playlist to other files and hosts, whatever the playlist is named.
CONTAINER_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": "mp3,mov,wav,w64,flac,ogg,asf,amr,aiff,caf,matroska,aac,ac3,eac3,avi,mpegts,mpeg",
}
PLAYLIST_PATTERN = re.compile(
    rb"\A\W*(EXTM3U|EXTINF|playlist]|ffconcat|asx\b|[^\0\n]+\.(mp3|wav|m4a|flac|ogg)'?\r?(\n|\Z))|<(playlist|MPD|smil)\b",
    re.IGNORECASE,
)
BLOCK_SAMPLES = 1 << 16
PRE_ROLL_S = 1.0
"""Lossy codecs need earlier packets to decode a later one exactly."""
WAV_UNKNOWN_SIZE = 0x7FFF0000
"""A recorder that streams a WAV file writes a data size of at least this as a placeholder."""


class UnreadableError(InputError):
    """The file has no audio that can be decoded."""


@dataclass(frozen=True)
class AudioBlock:
    samples: Samples
    """Shaped (sample, channel). The sample rate and channel count may change from one block to the next."""
    sample_rate: int


@dataclass
class AudioDecoder:
    """Iterates over the blocks from `start_s` to `end_s`. The other fields are updated during iteration."""

    path: Path
    start_s: float
    end_s: float
    position_s: float = field(default=0.0, init=False)
    header_duration_s: float | None = field(default=None, init=False)
    """None if the header states no duration, or only an estimate."""
    is_damaged: bool = field(default=False, init=False)

    def __iter__(self) -> Iterator[AudioBlock]:
        with self._open_stream() as (container, stream):
            self.header_duration_s = self._read_header_duration_s(container, stream)
            for block in _convert_to_float(self._decode_frames(container, stream)):
                block_start_s, self.position_s = (
                    self.position_s,
                    self.position_s + len(block.samples) / block.sample_rate,
                )
                first = max(0, round((self.start_s - block_start_s) * block.sample_rate))
                last = round((min(self.end_s, self.position_s) - block_start_s) * block.sample_rate)
                if last > first:
                    yield AudioBlock(block.samples[first:last], block.sample_rate)
                if self.position_s >= self.end_s:
                    return
                if self.position_s - self.start_s > MAX_DURATION_S + 1:
                    raise create_duration_error()

    def check_duration(self) -> None:
        """Raise InputError if the range is too long. Headers can be wrong, so packet durations confirm it."""
        with self._open_stream() as (container, stream):
            duration_s = container.duration / av.time_base if container.duration else math.inf
            if min(self.end_s, duration_s) - self.start_s <= MAX_DURATION_S or stream.time_base is None:
                return
            remaining_ticks = math.ceil((self.start_s + MAX_DURATION_S + 1) / stream.time_base)
            for packet in self._demux_packets(container, stream):
                remaining_ticks -= packet.duration or 0
                if remaining_ticks < 0:
                    raise create_duration_error()

    @contextmanager
    def _open_stream(self) -> Iterator[tuple[InputContainer, AudioStream]]:
        # Opened by descriptor, the file has no name, so FFmpeg probes its content and not its extension.
        with self.path.open("rb") as named_file, open(named_file.fileno(), "rb", closefd=False) as file:
            try:
                container = av.open(file, "r", container_options=CONTAINER_OPTIONS)
            except (av.FFmpegError, OSError) as error:
                file.seek(0)
                raise UnreadableError(_describe_unreadable(file.read(1024))) from error
            with container:
                if not container.streams.audio:
                    raise UnreadableError("The file has no sound track.")
                # An iPhone's spatial track has no decoder, but the file also has an ordinary track.
                decodable_streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
                if not decodable_streams:
                    raise UnreadableError("The file's sound is in a format that cannot be decoded.")
                yield (
                    container,
                    max(decodable_streams, key=lambda s: bool(s.disposition & av.stream.Disposition.default)),
                )

    def _read_header_duration_s(self, container: InputContainer, stream: AudioStream) -> float | None:
        with self.path.open("rb") as file:
            head = file.read(1 << 16)
        format_name = container.format.name
        if format_name == "wav":  # FFmpeg reports the duration of the data, not the one in the header.
            offset, bit_rate = head.find(b"data"), stream.codec_context.bit_rate
            size_bytes = int.from_bytes(head[offset + 4 : offset + 8], "little") if offset > 0 else 0
            return size_bytes * 8 / bit_rate if bit_rate and 0 < size_bytes < WAV_UNKNOWN_SIZE else None
        if format_name in ("aac", "amr", "ac3", "eac3") or (format_name == "mp3" and not stream.start_time):
            return None  # No header: FFmpeg guesses from the bit rate.
        tick_s = float(stream.time_base or 0)
        if stream.duration and tick_s:
            return stream.duration * tick_s
        if len(container.streams) > 1:  # The duration may be the video's. Matroska tags each track's end.
            with suppress(InputError):
                return parse_time(stream.metadata.get("DURATION", "")) - (stream.start_time or 0) * tick_s
            return None
        return container.duration / av.time_base if container.duration else None

    def _demux_packets(self, container: InputContainer, stream: AudioStream) -> Iterator[av.Packet[AudioStream]]:
        try:
            yield from container.demux(stream)
        except av.FFmpegError, OSError:
            self.is_damaged = True

    def _decode_frames(self, container: InputContainer, stream: AudioStream) -> Iterator[av.AudioFrame]:
        """Packets before the range are not decoded, except the first, whose timestamp defines time zero."""
        tick_s, skip_to_s = float(stream.time_base or 0), self.start_s - PRE_ROLL_S
        origin_pts: int | None = None
        is_positioned = skip_to_s <= 0
        for packet in self._demux_packets(container, stream):
            if not is_positioned and origin_pts is not None and packet.pts is not None:
                self.position_s = (packet.pts - origin_pts) * tick_s
                if self.position_s + (packet.duration or 0) * tick_s < skip_to_s:
                    continue
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.is_damaged = True
                continue
            for frame in frames:
                if not is_positioned and frame.pts is not None:
                    origin_pts = frame.pts if origin_pts is None else origin_pts
                    self.position_s = (frame.pts - origin_pts) * tick_s
                    if self.position_s + frame.samples / frame.sample_rate < skip_to_s:
                        continue
                is_positioned = True
                yield frame


def _convert_to_float(frames: Iterator[av.AudioFrame]) -> Iterator[AudioBlock]:
    """Keep the sample rate and channels of `frames`: FFmpeg cannot downmix a mixing console's 18 or 32 channels."""

    def convert_frame(frame: av.AudioFrame | None) -> Iterator[AudioBlock]:
        for output in converter.resample(frame):
            yield AudioBlock(
                np.asarray(output.to_ndarray(), np.float32).reshape(output.samples, -1), output.sample_rate
            )

    converter, current_format = av.AudioResampler(), None
    for frame in frames:
        frame_format = (frame.format.name, frame.layout.name, frame.sample_rate)
        if frame_format != current_format:
            yield from convert_frame(None)
            converter, current_format = av.AudioResampler(format="flt", frame_size=BLOCK_SAMPLES), frame_format
        frame.pts = None
        yield from convert_frame(frame)
    yield from convert_frame(None)


def _describe_unreadable(head: bytes) -> str:
    if PLAYLIST_PATTERN.search(head):
        return "The file is a playlist, which only points to recordings; use the recording itself."
    if head[4:8] == b"ftyp":
        return "The file is damaged or was cut off before it was fully saved, so its index is missing."
    return "The file is damaged, or is not audio, video or MIDI."
