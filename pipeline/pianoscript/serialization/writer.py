"""Serializes a Transcription as transcription.json, whose fields docs/outputs.md describes.

Times are seconds in the recording. Every later release must be able to read what this module writes.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pianoscript.analysis.model import Analysis, ChordSpan
from pianoscript.core.performance import Note
from pianoscript.corrections.log import Facts, StoredCorrection
from pianoscript.corrections.model import serialize_correction
from pianoscript.notation.model import Notehead, Placement, Score, WrittenChord
from pianoscript.theory.names import format_note_name, format_pitch_name
from pianoscript.theory.symbols import ChordSymbol
from pianoscript.transcription import Song, Transcription

FORMAT_VERSION = 2
LIST_FIELDS = ("keys", "beats", "downbeats", "passages", "chords")
"""Concatenated over all songs. The other top-level analysis fields are those of the first song."""


def get_song_directory_name(song_number: int) -> str:
    return f"{song_number:02}"


def serialize_transcription(transcription: Transcription) -> str:
    source, performance, songs = transcription.source, transcription.performance, transcription.songs
    placements = {note: placement for song in songs if song.score for note, placement in song.score.placements.items()}
    unmatched, notes = Counter(source.detected.notes), []
    analyses = [_serialize_analysis(song.analysis, song.score) for song in songs]
    for note in performance.notes:
        unmatched[note] -= 1
        notes.append(_serialize_note(note, placements.get(note)) | ({"added": True} if unmatched[note] < 0 else {}))
    document = {
        "format_version": FORMAT_VERSION,
        "title": transcription.title,
        "start": performance.start_s,
        "end": performance.end_s,
        "model": performance.model,
        "warnings": transcription.warnings,
        "songs": [
            _serialize_song(song, analysis, get_song_directory_name(number) if len(songs) > 1 else ".")
            for number, (song, analysis) in enumerate(zip(songs, analyses, strict=True), 1)
            if song.score or len(songs) > 1
        ],
        "corrections": [
            serialize_entry(entry) | {"facts": _serialize_facts(entry.facts)} for entry in source.corrections
        ],
        **analyses[0] | {name: [item for analysis in analyses for item in analysis[name]] for name in LIST_FIELDS},
        "notes": notes,
        "pedals": [{"start": pedal.down_s, "end": pedal.up_s} for pedal in performance.pedals],
        "heard": {
            "title": source.title,
            "warnings": source.detected.warnings,
            "deleted_notes": [_serialize_note(note, None) for note in unmatched.elements()],
            "pulse": [{"time": p.time_s, "beat": p.beat, "downbeat": p.downbeat} for p in performance.pulse],
            "songs": [{"start": song.start_s, "end": song.end_s} for song in source.songs],
            "stated_meter": performance.stated_meter and str(performance.stated_meter),
        },
    }
    return json.dumps(document, allow_nan=False) + "\n"


def serialize_entry(entry: StoredCorrection) -> dict[str, Any]:
    """Return the public fields of `entry`: its ids, its description and the correction as it was entered."""
    song = {} if entry.song_id is None else {"song_id": entry.song_id}
    return {"id": entry.id, **song, "description": entry.description, **serialize_correction(entry.entered)}


def _serialize_facts(facts: Facts) -> dict[str, Any]:
    return asdict(facts, dict_factory=lambda pairs: {name: value for name, value in pairs if value not in (None, ())})


def _serialize_song(song: Song, analysis: dict[str, Any], directory_name: str) -> dict[str, Any]:
    score = song.score
    return {
        "id": song.id,
        "title": song.title,
        "start": song.performance.start_s,
        "end": song.performance.end_s,
        "folder": directory_name if score else None,
        "key": analysis["keys"][0]["key"] if analysis["keys"] else None,
        **{name: value for name, value in analysis.items() if name not in LIST_FIELDS},
        "written_key": str(score.bars[0].key) if score else None,
        "first_beat": score.bars[0].start if score else None,
        "style": asdict(score.style) if score else None,
        "correction_ids": song.correction_ids,
    }


def _serialize_analysis(analysis: Analysis | None, score: Score | None) -> dict[str, Any]:
    if analysis is None:
        return dict.fromkeys(("tempo", "meter", "swing")) | {name: [] for name in LIST_FIELDS}
    timing, beats_s = analysis.timing, analysis.timing.grid.times_s

    def to_time_s(beat: float) -> float:
        return round(max(0.0, float(timing.to_played_seconds(beat))), 3)

    written_chords: Iterable[WrittenChord | None] = score.chords if score else [None] * len(analysis.chords)
    return {
        "tempo": round(timing.grid.tempo_bpm, 1),
        "meter": str(timing.meter),
        "swing": timing.swing and asdict(timing.swing),
        "keys": [{"start": to_time_s(max(0, change.beat)), "key": str(change.key)} for change in analysis.keys],
        "beats": beats_s,
        "downbeats": [beats_s[beat] for beat in timing.downbeats if 0 <= beat < len(beats_s)],
        "passages": [{"start": to_time_s(p.start), "end": to_time_s(p.end), "kind": p.kind} for p in timing.passages],
        "chords": [
            {"start": to_time_s(float(chord.start)), "end": to_time_s(float(chord.end))}
            | {"label": _format_harte_label(chord, analysis)}
            | (_serialize_written_chord(written) if written else {})
            for chord, written in zip(analysis.chords, written_chords, strict=True)
        ],
    }


def _format_harte_label(chord: ChordSpan, analysis: Analysis) -> str:
    symbol = ChordSymbol.from_harmony(chord.harmony, analysis.get_key(chord.start))
    bass = f"/{chord.harmony.bass_degree}" if symbol.bass != symbol.root else ""
    return f"{format_note_name(symbol.root)}:({symbol.quality.degrees.replace(' ', ',')}){bass}"


def _serialize_written_chord(chord: WrittenChord) -> dict[str, Any]:
    def format_head(head: Notehead) -> str:
        return format_pitch_name(head.pitch, head.fifths)

    return {
        "symbol": chord.symbol.format_text(),
        "number": chord.symbol.format_text(numbers=True),
        "simple": chord.symbol.simplify().format_text(),
        "voicing": {
            "left": list(map(format_head, chord.voicing.left)),
            "right": list(map(format_head, chord.voicing.right)),
            "bass": chord.voicing.bass and format_head(chord.voicing.bass),
        },
    }


def _serialize_note(note: Note, placement: Placement | None) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "part": note.part,
        "onset": note.onset_s,
        "offset": note.offset_s,
        "pitch": note.pitch,
        "velocity": note.velocity,
        "confidence": note.confidence,
    }
    if note.instrument:
        fields["instrument"] = note.instrument
    if placement:
        fields |= {"hand": placement.hand, "beat": round(float(placement.beat), 4)}
    return fields
