"""Reduces streams of activations to sparse events, so that memory does not grow with the recording.

Activations are probabilities with frames on their first axis. Events are timed in seconds from the first frame.
"""

from collections import defaultdict
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pianoscript.models.windows import SlidingWindows

BLOCK_FRAMES = 2048


@dataclass(frozen=True, slots=True)
class Peak:
    time_s: float
    column: int
    height: float
    channel_values: tuple[float, ...]
    """The values of channels 1 and up at the peak's frame."""


@dataclass(frozen=True, slots=True)
class ActiveSpan:
    start_s: float
    end_s: float


class PeakFinder:
    """Finds maxima within `radius` frames that exceed `threshold`, and interpolates their times between frames.

    Set `use_centroid` for a network whose target splits 1 between the two nearest frames, instead of a triangle.
    """

    def __init__(self, frame_s: float, threshold: float, radius: int, *, use_centroid: bool = False) -> None:
        self._frame_s, self._threshold, self._radius, self._use_centroid = frame_s, threshold, radius, use_centroid
        self._windows = SlidingWindows.with_margins(BLOCK_FRAMES, radius)
        self._first_frame = 0
        self._peaks: list[Peak] = []

    def feed(self, activations: Tensor) -> None:
        """Search channel 0 of `activations`, shaped (frame, column, channel)."""
        for batch in self._windows.feed(activations):
            self._find_peaks(batch[0])

    def finish(self) -> list[Peak]:
        for batch in self._windows.finish():
            self._find_peaks(batch[0])
        return self._peaks

    def _find_peaks(self, window: Tensor) -> None:
        radius, heights = self._radius, window[..., 0]
        maxima = F.max_pool1d(heights.T, radius, 1).T
        core = heights[radius:-radius]
        before, after = (heights[radius + step :][: len(core)] for step in (-1, 1))
        strengths = before + core + after if self._use_centroid else core
        # Strict on one side only, so that a plateau gives exactly one peak.
        is_peak = (strengths > self._threshold) & (core > maxima[: len(core)]) & (core >= maxima[radius + 1 :])
        frames, columns = is_peak.nonzero(as_tuple=True)
        before, top, after, strengths = (x[frames, columns].double() for x in (before, core, after, strengths))
        # The centroid, or the apex of the triangle through the three frames.
        frame_offsets = (after - before) / (
            strengths if self._use_centroid else 2 * (top - torch.minimum(before, after))
        )
        times = ((self._first_frame + frames + frame_offsets) * self._frame_s).clamp_min(0)
        extras = map(tuple, window[frames + radius, columns, 1:].tolist())
        self._peaks += map(Peak, times.tolist(), columns.tolist(), strengths.tolist(), extras, strict=True)
        self._first_frame += len(core)


class SpanFinder:
    """Finds the spans in which each column exceeds `threshold`, merging across gaps shorter than `max_gap_s`."""

    def __init__(self, frame_s: float, threshold: float, max_gap_s: float = 0.0) -> None:
        self._frame_s, self._threshold, self._max_gap_s = frame_s, threshold, max_gap_s
        self._edges: defaultdict[int, list[float]] = defaultdict(list)
        self._last_state: Tensor | None = None
        self._first_frame = 0

    def feed(self, activations: Tensor) -> None:
        """Append `activations`, shaped (frame, column)."""
        above = activations > self._threshold
        states = torch.cat(
            [above.new_zeros(1, above.shape[1]) if self._last_state is None else self._last_state, above]
        )
        for frame, column in (states[1:] != states[:-1]).nonzero().tolist():
            edges, time_s = self._edges[column], (self._first_frame + frame) * self._frame_s
            if edges and len(edges) % 2 == 0 and time_s - edges[-1] < self._max_gap_s:
                edges.pop()
            else:
                edges.append(time_s)
        self._last_state = states[-1:]
        self._first_frame += len(above)

    def finish(self) -> dict[int, list[ActiveSpan]]:
        """Return the spans by column. A span that is still open ends with the stream."""
        end_s = self._first_frame * self._frame_s
        return {
            column: [ActiveSpan(*pair) for pair in zip(edges[::2], [*edges[1::2], end_s], strict=False)]
            for column, edges in self._edges.items()
        }
