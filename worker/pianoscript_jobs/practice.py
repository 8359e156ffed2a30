"""Rendering for the practice page, run in the API's process pools.

Songs and pages are numbered from 1. `width` is in Verovio's units, in which a staff is 72 high.
"""

from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from pianoscript import View, drums
from pianoscript.corrections.view import DEFAULT_VIEW
from pianoscript.export.practice.archive import get_archive_name, read_excerpt, write_archive
from pianoscript.notation.model import SymbolStyle
from pianoscript_jobs.results import get_export_directory_name, load_transcription
from pianoscript_jobs.storage import JobStorage

SVG_CACHE_SIZE = 64


def get_archive_path(revision_directory: Path, view: View) -> Path:
    """The archive is a cache of transcription.json. That of the default view is written with the revision."""
    return revision_directory / _get_archive_subdirectory(view) / get_archive_name()


def build_archive(revision_directory: Path, view: View, storage: JobStorage) -> None:
    transcription = load_transcription(revision_directory, view)
    with storage.create_files(revision_directory, _get_archive_subdirectory(view)) as directory:
        write_archive(transcription, directory / get_archive_name())


def _get_archive_subdirectory(view: View) -> str:
    return "." if view == DEFAULT_VIEW else get_export_directory_name(view)


@lru_cache(SVG_CACHE_SIZE)  # An archive is immutable: a correction creates a new directory.
def render_score_page(
    archive_path: Path, song_number: int, page_number: int, width: int, symbols: SymbolStyle | None
) -> str:
    from pianoscript.export.practice.engraving import engrave_page_svg

    excerpt = read_excerpt(archive_path, song_number, page_number)
    style = replace(excerpt.score.style, symbols=symbols or excerpt.score.style.symbols)
    return engrave_page_svg(replace(excerpt, score=replace(excerpt.score, style=style)), width)


@lru_cache(SVG_CACHE_SIZE)
def render_drum_chart(musicxml_path: Path, width: int) -> str:
    from pianoscript.export.drum_engraving import engrave_drum_chart_svg

    return engrave_drum_chart_svg(musicxml_path.read_text("utf-8"), width)


@cache
def render_empty_style_map() -> str:
    return drums.style_map(None)


def preload_engraver() -> None:
    """Load music21 and Verovio before the first request needs them."""
    import pianoscript.export.practice.engraving  # noqa: F401
    from pianoscript.export.engraver import get_engraver

    get_engraver()
