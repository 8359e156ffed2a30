"""The postprocessor on activations built from known notes, including each case that the library gets wrong."""

import numpy as np
import pytest
import torch

from pianoscript.core.performance import Pedal
from pianoscript.inference.kong.postprocessing import KongPostprocessor
from pianoscript.models.kong.network import KongActivations
from tests.support.music import make_beat_times, make_chord, make_hymn_notes


def make_activations(notes, duration_s, pedals=()):
    times = torch.arange(round(duration_s * 100)) / 100
    activations = KongActivations(*(torch.zeros(len(times), columns) for columns in (88, 88, 88, 88, 1, 1)))

    def add_peak(column, time_s):
        column.copy_(column.maximum(1 - (times - time_s).abs() / 0.05))

    for note in notes:
        key = note.pitch - 21
        add_peak(activations.onset[:, key], note.onset_s)
        add_peak(activations.release[:, key], note.offset_s)
        activations.sounding[(times >= note.onset_s) & (times < note.offset_s + 0.03), key] = 1
        activations.velocity[(times - note.onset_s).abs() < 0.05, key] = note.velocity / 127
    for pedal in pedals:
        add_peak(activations.pedal_lift[:, 0], pedal.up_s)
        activations.pedal_down[(times >= pedal.down_s) & (times < pedal.up_s)] = 1
    return activations


def decode_activations(activations):
    postprocessor = KongPostprocessor()
    for blocks in zip(*(x.split(750) for x in vars(activations).values()), strict=True):
        postprocessor.feed(KongActivations(*blocks))
    return postprocessor.finish()


def tabulate_notes(notes):
    return np.array(sorted((n.pitch, n.onset_s, n.offset_s, n.velocity) for n in notes))


@pytest.mark.parametrize(
    ("notes", "duration_s"),
    [
        pytest.param(make_hymn_notes(make_beat_times(32, bpm=97)), 22, id="a hymn"),
        pytest.param(make_chord([44, 60, 63, 68], 1, 95), 100, id="a chord held for a minute and a half"),
        pytest.param(make_chord([48, 60], 0, 1), 2, id="a chord at time zero"),
        pytest.param(make_chord([60], 1, 3), 3, id="a note held to the last frame"),
        pytest.param(
            [n for t in range(1, 5) for n in make_chord([60], t, t + 1)], 6, id="one key struck under the pedal"
        ),
        pytest.param(make_chord([21], 1, 2, velocity=127) + make_chord([108], 1, 2, velocity=1), 3, id="the extremes"),
    ],
)
def test_known_notes_are_recovered(notes, duration_s):
    np.testing.assert_allclose(
        tabulate_notes(decode_activations(make_activations(notes, duration_s)).keys), tabulate_notes(notes), atol=0.015
    )


def test_a_note_struck_in_the_last_frame_is_kept():
    (note,) = decode_activations(make_activations(make_chord([60], 1.99, 3), 2)).keys
    assert note.onset_s == pytest.approx(1.99, abs=0.011)


def test_a_flat_peak_is_one_note_with_a_real_time():
    activations = make_activations(make_chord([60], 1, 2), 3)
    activations.onset[99:103, 39] = 1
    (note,) = decode_activations(activations).keys
    assert note.onset_s == pytest.approx(1, abs=0.015)


def test_a_quick_pedal_change_and_a_pedal_held_to_the_end_are_kept():
    pedals = decode_activations(make_activations([], 5, [Pedal(1, 2), Pedal(2, 9)])).pedals
    np.testing.assert_allclose([(p.down_s, p.up_s) for p in pedals], [(1, 2), (2.05, 5)], atol=0.011)
