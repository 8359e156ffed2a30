"""Produce the contents of each output file of one song.

music21, Verovio and Typst are imported on first use, so that the formats that do not need them load faster.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pianoscript.analysis.groove.feel import predict_feel
from pianoscript.analysis.model import Analysis
from pianoscript.export.chordpro import write_chordpro
from pianoscript.export.midi import write_performance_midi, write_score_midi
from pianoscript.notation.drums.model import DrumPart
from pianoscript.notation.drums.part import build_drum_part
from pianoscript.notation.form import ChartSection, build_chart
from pianoscript.notation.model import Score
from pianoscript.transcription import Song

MUSICXML_PROGRESS, PDF_PROGRESS = 0.4, 0.5
"""The fractions of a song's progress that are assigned to score.musicxml and score.pdf."""


@dataclass
class SongExporter:
    """Computes what several files share only once. `drums` requires that `song` has drums."""

    song: Song
    drums: bool
    on_progress: Callable[[float], None]

    def export_file(self, name: str) -> bytes:
        """Return the contents of the file `name`, which must be one that `list_file_names` gives for the song."""
        song = self.song
        match name:
            case "performance.mid":
                return write_performance_midi(song.performance, self._analysis, drums=self.drums)
            case "score.mid":
                return write_score_midi(song.score, self._drum_part if self.drums else None)
            case "score.musicxml":
                return self._score_musicxml.encode()
            case "drums.musicxml":
                return self._drum_musicxml.encode()
            case "chart.cho":
                return write_chordpro(self._score, self._sections, song.title).encode()
            case "score.pdf":
                from pianoscript.export.pdf.score import draw_score_pdf

                return draw_score_pdf(self._score_musicxml, song.title, self._score.style.paper, self._on_pdf_progress)
            case "drums.pdf":
                from pianoscript.export.pdf.score import draw_drum_chart_pdf

                return draw_drum_chart_pdf(self._drum_musicxml, song.title, song.paper)
            case "chart.pdf":
                from pianoscript.export.pdf.chart import draw_chart_pdf

                return draw_chart_pdf(self._score, self._sections, song.title)
            case "voicings.pdf":
                from pianoscript.export.pdf.voicings import draw_voicings_pdf

                return draw_voicings_pdf(self._score, song.title)
        raise ValueError(f"{name!r} is not the name of an output file.")

    def _on_pdf_progress(self, fraction: float) -> None:
        self.on_progress(MUSICXML_PROGRESS + PDF_PROGRESS * fraction)

    @property
    def _analysis(self) -> Analysis:
        assert self.song.analysis is not None
        return self.song.analysis

    @property
    def _score(self) -> Score:
        assert self.song.score is not None
        return self.song.score

    @cached_property
    def _sections(self) -> Sequence[ChartSection]:
        return build_chart(self._score)

    @cached_property
    def _drum_part(self) -> DrumPart:
        return build_drum_part(self.song.performance, self._analysis.timing, self.song.score)

    @cached_property
    def _score_musicxml(self) -> str:
        from pianoscript.export.musicxml.piano import write_piano_musicxml

        return write_piano_musicxml(
            self._score, self.song.title, lambda fraction: self.on_progress(MUSICXML_PROGRESS * fraction)
        )

    @cached_property
    def _drum_musicxml(self) -> str:
        from pianoscript.export.musicxml.drum_chart import write_drum_chart_musicxml

        swing = self._analysis.timing.swing  # Swing is notated straight, so the chart must always state it.
        labels = predict_feel(self.song.performance, self._analysis), swing.marking if swing else None
        return write_drum_chart_musicxml(self._drum_part, self.song.title, " · ".join(filter(None, labels)))
