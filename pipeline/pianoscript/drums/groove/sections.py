"""Smooths the style probabilities of overlapping clips into sections of one style. Times are in seconds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pianoscript.analysis.groove.model import GrooveSection
from pianoscript.analysis.groove.styles import select_top_styles
from pianoscript.core.arrays import Floats
from pianoscript.core.performance import TimeRange
from pianoscript.core.viterbi import decode_viterbi

STYLE_CHANGE_COST = 2.0
"""In probability summed over clips. A change and back costs more than the three clips that overlap one fill."""
MAX_REST_S = 10
"""A longer silence of the drums ends a section."""


def segment_sections(spans: Sequence[TimeRange], probabilities: Floats) -> list[GrooveSection]:
    """Segment one song, from its clips' time `spans`, in order, and their (clip, primary style) `probabilities`."""
    path = decode_viterbi(-probabilities, STYLE_CHANGE_COST * (1 - np.eye(probabilities.shape[1])))[0]
    boundaries = [
        index
        for index in range(1, len(spans))
        if path[index] != path[index - 1] or spans[index].start_s > spans[index - 1].end_s + MAX_REST_S
    ]
    return [
        GrooveSection(
            spans[first].start_s,
            min([spans[last - 1].end_s, *(span.start_s for span in spans[last : last + 1])]),
            select_top_styles(probabilities[first:last].mean(0)),
        )
        for first, last in pairwise([0, *boundaries, len(spans)])
    ]
