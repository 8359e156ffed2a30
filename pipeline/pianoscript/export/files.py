"""List and write the output files of a transcription. Each file appears atomically, by rename.

File names are paths relative to the output directory, with forward slashes. Text files are UTF-8.
"""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from pianoscript.core.errors import InputError
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.export.index import write_index
from pianoscript.export.manifest import write_atomically
from pianoscript.export.song_exporter import SongExporter
from pianoscript.serialization.writer import get_song_directory_name, serialize_transcription
from pianoscript.transcription import Song, Transcription, has_drums

DOCUMENT_FILE_NAME, INDEX_FILE_NAME = "transcription.json", "index.txt"
FILE_NAMES = {
    "json": (DOCUMENT_FILE_NAME,),
    "midi": ("performance.mid", "score.mid"),
    "musicxml": ("score.musicxml",),
    "pdf": ("score.pdf",),
    "chart": ("chart.pdf", "chart.cho"),
    "voicings": ("voicings.pdf",),
}
FORMATS = tuple(FILE_NAMES)
DRUM_CHART_FILE_NAMES = ("drums.musicxml", "drums.pdf")
"""Written if `drums` is set, regardless of `formats`."""


def validate_formats(formats: Collection[str]) -> None:
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InputError(f"There is no format called {unknown[0]!r}; choose from {', '.join(FORMATS)}.")


def parse_formats(text: str) -> tuple[str, ...]:
    """Return the distinct formats in the comma-separated `text`."""
    formats = tuple(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    validate_formats(formats)
    return formats


def list_file_names(transcription: Transcription, formats: Collection[str], *, drums: bool = False) -> list[str]:
    """Return the names of the files that `write` writes. If no song has a score, they include transcription.json."""
    names = []
    if "json" in formats or not any(song.score for song in transcription.songs):
        names.append(DOCUMENT_FILE_NAME)
    if len(transcription.songs) > 1:
        names.append(INDEX_FILE_NAME)
    for prefix, song in _list_song_prefixes(transcription):
        names += [prefix + name for name in _list_song_files(song, formats, drums=drums and has_drums(song))]
    return names


def write_files(
    transcription: Transcription,
    output_directory: Path,
    names: Collection[str],
    on_progress: ProgressCallback = ignore_progress,
    *,
    drums: bool = False,
) -> list[Path]:
    """Write the files in `names`, which come from `list_file_names`, and return their paths.

    This replaces any file, so it is for a directory that only the service uses. For a user's, see `DirectoryUpdate`.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    on_progress(Progress("writing", 0))
    paths = []
    for name, content in export_files(transcription, names, on_progress, drums=drums):
        (path := output_directory / name).parent.mkdir(exist_ok=True)
        write_atomically(path, content)
        paths.append(path)
    on_progress(Progress("writing", 1))
    return paths


def get_font_warnings(transcription: Transcription, names: Collection[str]) -> list[str]:
    """Return a warning for each title that a PDF in `names` cannot print with this machine's fonts."""
    titles = dict.fromkeys(
        song.title
        for prefix, song in _list_song_prefixes(transcription)
        if not song.title.isascii() and any(name.startswith(prefix) and name.endswith(".pdf") for name in names)
    )
    if not titles:
        return []
    from pianoscript.export.pdf.fonts import find_missing_characters

    return [
        f"No installed font has the characters {characters!r} of the title {title!r}, so the PDFs cannot show them. "
        "Install a font that has them, such as one of the Noto fonts, or change the title."
        for title in titles
        if (characters := find_missing_characters(title))
    ]


def _list_song_prefixes(transcription: Transcription) -> list[tuple[str, Song]]:
    songs = transcription.songs
    return [
        (f"{get_song_directory_name(number)}/" if len(songs) > 1 else "", song) for number, song in enumerate(songs, 1)
    ]


def _list_song_files(song: Song, formats: Collection[str], *, drums: bool) -> list[str]:
    names = [
        name
        for format_name in FORMATS
        if format_name in formats and format_name != "json" and (song.score or (drums and format_name == "midi"))
        for name in FILE_NAMES[format_name]
    ]
    return [*names, *DRUM_CHART_FILE_NAMES] if drums else names


def export_files(
    transcription: Transcription, names: Collection[str], on_progress: ProgressCallback, *, drums: bool
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file in `names`."""

    def report_progress(song_index: int, fraction: float) -> None:
        on_progress(Progress("writing", (song_index + fraction) / len(transcription.songs)))

    if DOCUMENT_FILE_NAME in names:
        yield DOCUMENT_FILE_NAME, serialize_transcription(transcription).encode()
    if INDEX_FILE_NAME in names:
        yield INDEX_FILE_NAME, write_index(transcription).encode()
    for index, (prefix, song) in enumerate(_list_song_prefixes(transcription)):
        exporter = SongExporter(song, drums and has_drums(song), partial(report_progress, index))
        for name in _list_song_files(song, FORMATS, drums=exporter.drums):
            if prefix + name in names:
                yield prefix + name, exporter.export_file(name)
