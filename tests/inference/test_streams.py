"""A stream's windows and events do not depend on how it is split into blocks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pianoscript.inference.events import ActiveSpan, PeakFinder, SpanFinder
from pianoscript.models.windows import SlidingWindows

split_indices = st.lists(st.integers(0, 1500), max_size=6).map(sorted)


@given(st.integers(1, 300), st.integers(1, 40), st.integers(0, 30), st.integers(1, 4), split_indices)
def test_the_cores_of_the_windows_are_the_stream(length, core_length, margin, batch, split_indices):
    stream, windows = torch.arange(1.0, length + 1), SlidingWindows.with_margins(core_length, margin, batch)
    batches = list(windows.split_stream(stream.tensor_split(split_indices)))
    cores = torch.cat(batches)[:, margin : margin + core_length].flatten()
    assert cores[:length].equal(stream)
    assert not cores[length:].any()
    assert len(cores) < length + core_length


@given(st.lists(st.integers(0, 149), min_size=1, unique=True).map(sorted), st.floats(0, 0.99), split_indices)
def test_a_peak_is_timed_between_frames(slots, fraction, split_indices):
    apexes = np.array(slots) * 10 + 2 + fraction
    heights = torch.tensor((1 - np.abs(np.arange(1510)[:, None] - apexes) / 4).max(1).clip(0))
    finder = PeakFinder(0.01, 0.3, 4)
    for block in heights[:, None, None].tensor_split(split_indices):
        finder.feed(block)
    assert [peak.time_s for peak in finder.finish()] == pytest.approx(apexes * 0.01, abs=1e-6)


@given(split_indices)
def test_spans_merge_across_short_gaps_and_run_to_the_end(split_indices):
    activity = torch.ones(1500, 1)
    activity[100:102] = activity[600:700] = 0
    finder = SpanFinder(1.0, 0.5, 3)
    for block in activity.tensor_split(split_indices):
        finder.feed(block)
    assert finder.finish() == {0: [ActiveSpan(0, 600), ActiveSpan(700, 1500)]}
