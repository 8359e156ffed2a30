"""Measures the drum chart's onset F1 before and after simplification, and the fraction of bars written out.

python -m benchmarks.drum_chart SUITE RESULTS

SUITE has a NAME.truth.json for each RESULTS/NAME/transcription.json. A hit is a (time in seconds, drum) pair.
"""

import json
import sys
from pathlib import Path

import numpy as np
from mir_eval.util import match_events

import pianoscript
from pianoscript.notation.drums.form import group_bars
from pianoscript.notation.drums.grooves import TOMS
from pianoscript.notation.drums.hits import DRUM_BY_MIDI_KEY, extract_hits
from pianoscript.notation.drums.part import build_drum_part
from pianoscript.transcription import has_drums

WINDOW_S = 0.07
"""Onset tolerance. It is wider than for detected hits, because notated hits are quantised."""
DRUM_CLASSES = dict.fromkeys(TOMS, "tom") | {"snare_rim": "snare", "hi_hat_pedal": "hi_hat_closed", "ride_bell": "ride"}


def compute_f1(reference_hits, estimated_hits):
    def select_times_s(hits, drum_class):
        return np.array(sorted(time_s for time_s, drum in hits if DRUM_CLASSES.get(drum, drum) == drum_class))

    drums = {DRUM_CLASSES.get(drum, drum) for _, drum in reference_hits}
    match_count = sum(
        len(match_events(select_times_s(reference_hits, drum), select_times_s(estimated_hits, drum), WINDOW_S))
        for drum in drums
    )
    return 2 * match_count / (len(reference_hits) + len(estimated_hits))


def evaluate_song(reference_hits, song):
    timing = song.analysis.timing
    part = build_drum_part(song.performance, timing, song.score)

    def beat_to_seconds(beat):  # Triplets are played evenly, even in swing.
        return float(
            timing.to_played_seconds(float(beat)) if beat.denominator % 3 else timing.grid.to_seconds(float(beat))
        )

    notated_hits = [(beat_to_seconds(bar.start + offset), drum) for bar in part.bars for offset, drum in bar.hits]
    detected_hits = [(hit.time_s, hit.drum) for hit in extract_hits(song.performance)]
    printed_bar_count = sum(len(group.bars) for group in group_bars(part.bars) if group.kind != "simile")
    return (
        compute_f1(reference_hits, detected_hits),
        compute_f1(reference_hits, notated_hits),
        printed_bar_count / len(part.bars),
    )


def main():
    suite_directory, results_directory = map(Path, sys.argv[1:])
    rows = []
    for path in sorted(results_directory.glob("*/transcription.json")):
        notes = json.loads((suite_directory / f"{path.parent.name}.truth.json").read_text())["notes"]
        reference_hits = [
            (note["onset"], DRUM_BY_MIDI_KEY[note["pitch"]])
            for note in notes
            if note["part"] == "drums" and note["pitch"] in DRUM_BY_MIDI_KEY
        ]
        rows += [evaluate_song(reference_hits, song) for song in pianoscript.transcribe(path).songs if has_drums(song)]
    detected_f1, notated_f1, printed_fraction = np.mean(rows, 0)
    print(f"{len(rows)} songs: F1 {detected_f1:.3f} as detected, {notated_f1:.3f} as charted")
    print(f"{printed_fraction:.0%} of bars written out")


if __name__ == "__main__":
    main()
