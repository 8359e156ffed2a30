"""Writes a transcription into a directory that may also hold the user's files and an earlier run's.

Only files that the manifest lists as unchanged are overwritten or deleted. Afterwards, every such file belongs to the
new transcription. File names are paths relative to the directory, with forward slashes.
"""

import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from pianoscript.core.errors import InputError
from pianoscript.core.progress import Progress, ProgressCallback, ignore_progress
from pianoscript.export.files import (
    DOCUMENT_FILE_NAME,
    DRUM_CHART_FILE_NAMES,
    FILE_NAMES,
    FORMATS,
    INDEX_FILE_NAME,
    export_files,
    get_font_warnings,
    list_file_names,
    validate_formats,
)
from pianoscript.export.manifest import REPLACEABLE_STATUSES, FileStatus, OutputManifest, compute_digest
from pianoscript.serialization.reader import read_transcription_input
from pianoscript.serialization.writer import serialize_transcription
from pianoscript.transcription import Transcription

ROOT_FILE_NAMES = {DOCUMENT_FILE_NAME, INDEX_FILE_NAME}
SONG_FILE_NAMES = {name for names in (*FILE_NAMES.values(), DRUM_CHART_FILE_NAMES) for name in names} - ROOT_FILE_NAMES


def write(
    transcription: Transcription,
    folder: str | Path,
    formats: Collection[str] = FORMATS,
    on_progress: ProgressCallback = ignore_progress,
    *,
    drums: bool = False,
) -> list[Path]:
    """Write `formats` into `folder`, and return the paths. Of several songs, each has a numbered subdirectory.

    `drums` adds a drum track to the MIDI files, and a drum chart, for each song that has drums. A file name that is
    taken by a user's file, or a title that no installed font can print, causes a UserWarning.
    """
    validate_formats(formats)
    update = DirectoryUpdate(transcription, Path(folder), formats, drums=drums)
    update.write_document()
    update.write_exports(on_progress)
    for message in update.warnings:
        warnings.warn(message, stacklevel=2)
    return [update.paths[name] for name in update.requested_names]


def find_output_files(directory: Path) -> list[str]:
    """Return the names in `directory` that an output can have, such as `01/score.pdf` or `chart-2.pdf`."""
    song_directories = [path for path in directory.glob("[0-9][0-9]*") if path.name.isdigit()]
    return [
        path.relative_to(directory).as_posix()
        for parent, names in [(directory, ROOT_FILE_NAMES), *((path, set()) for path in song_directories)]
        for path in sorted(parent.glob("*"))
        if _get_standard_name(path.name) in SONG_FILE_NAMES | names
    ]


def has_drum_chart(directory: Path) -> bool:
    """Return whether `directory` has a drum chart that PianoScript wrote."""
    manifest = OutputManifest(directory)
    names = [name for name in find_output_files(directory) if _get_standard_name(name) in DRUM_CHART_FILE_NAMES]
    return any(_get_status(manifest, name) != "foreign" for name in names)


def has_other_corrections(document_path: Path, transcription: Transcription) -> bool:
    """Return whether the file at `document_path` has a correction that `transcription` lacks, or cannot be read."""
    try:
        corrections = read_transcription_input(document_path).corrections
    except InputError:
        return True
    return any(correction not in transcription.source.corrections for correction in corrections)


def _get_standard_name(name: str) -> str:
    """Return `chart.pdf` for `01/chart-2.pdf`."""
    return re.sub(r"-\d+(?=\.\w+$)", "", PurePosixPath(name).name)


def _get_status(manifest: OutputManifest, name: str) -> FileStatus:
    """An unlisted file with a numbered name is the user's copy of an output."""
    is_copy = name not in manifest.digests and _get_standard_name(name) != PurePosixPath(name).name
    return "foreign" if is_copy and (manifest.directory / name).exists() else manifest.get_status(name)


class DirectoryUpdate:
    """Call `write_document`, then `write_exports`, so that a failed export cannot lose the result.

    `in_place` means that `transcription` was built from the directory's transcription.json, which it then replaces.
    """

    def __init__(
        self,
        transcription: Transcription,
        directory: Path,
        formats: Collection[str],
        *,
        drums: bool = False,
        in_place: bool = False,
    ) -> None:
        self._transcription, self._drums, self._in_place = transcription, drums, in_place
        self._document = serialize_transcription(transcription).encode()
        self.manifest = OutputManifest(directory)
        self.requested_names = list_file_names(transcription, formats, drums=drums)
        self.paths: dict[str, Path] = {}
        """Where each name was written, which differs from the name if a user's file has it."""
        self.warnings: list[str] = []

        is_current = self.manifest.transcription_digest == compute_digest(self._document)
        names = [] if is_current else find_output_files(directory)
        self._stale_statuses = {name: _get_status(self.manifest, name) for name in names}
        stale_names = {_get_standard_name(name) for name in names if self._stale_statuses[name] != "foreign"}
        stale_formats = [name for name in FORMATS if not stale_names.isdisjoint(FILE_NAMES[name])]
        self._refreshes_drums = drums or not stale_names.isdisjoint(DRUM_CHART_FILE_NAMES)
        self._refreshed_names = [
            name
            for name in list_file_names(transcription, stale_formats, drums=self._refreshes_drums)
            if name not in self.requested_names
        ]

    def write_document(self) -> Path | None:
        """Write transcription.json if it is requested or stale, and remove the stale exports. Return its path."""
        manifest = self.manifest
        manifest.directory.mkdir(parents=True, exist_ok=True)
        if self._in_place:
            self.paths[DOCUMENT_FILE_NAME] = manifest.write_file(DOCUMENT_FILE_NAME, self._document)
        elif DOCUMENT_FILE_NAME in (*self.requested_names, *self._refreshed_names):
            self._write_file(DOCUMENT_FILE_NAME, self._document)
        for name, status in self._stale_statuses.items():
            path = manifest.directory / name
            if path in self.paths.values() or status not in ("unchanged", "unlisted"):
                continue
            if self._needs_backup(name, status):
                manifest.move_to_backup(name)
            else:
                path.unlink()
            if path.parent != manifest.directory:
                with suppress(OSError):  # A song's directory is removed once it is empty.
                    path.parent.rmdir()
        manifest.transcription_digest = compute_digest(self._document)
        manifest.save()
        return self.paths.get(DOCUMENT_FILE_NAME)

    def write_exports(self, on_progress: ProgressCallback = ignore_progress) -> None:
        """Write the other requested files, and those of the formats that were stale."""
        on_progress(Progress("writing", 0))
        batches = {self._drums: list[str](), self._refreshes_drums: list[str]()}
        batches[self._drums] += self.requested_names
        batches[self._refreshes_drums] += self._refreshed_names
        for batch_index, (drums, names) in enumerate(batches.items()):

            def report_progress(step: Progress, batch_index: int = batch_index) -> None:
                on_progress(Progress("writing", (batch_index + step.fraction) / len(batches)))

            remaining_names = {*names} - {DOCUMENT_FILE_NAME}
            for name, content in export_files(self._transcription, remaining_names, report_progress, drums=drums):
                self._write_file(name, content)
        self.warnings += get_font_warnings(self._transcription, list(self.paths))
        on_progress(Progress("writing", 1))

    def _write_file(self, name: str, content: bytes) -> None:
        """Write `name`, or the first of `chart-2.pdf`, `chart-3.pdf` and so on that is not a user's file."""
        manifest, standard_path = self.manifest, PurePosixPath(name)
        for number in count(1):
            candidate = str(standard_path.with_stem(f"{standard_path.stem}-{number}")) if number > 1 else name
            if (status := _get_status(manifest, candidate)) in REPLACEABLE_STATUSES:
                break
        path = manifest.directory / candidate
        if status != "absent" and path.read_bytes() != content and self._needs_backup(candidate, status):
            manifest.move_to_backup(candidate)
        self.paths[name] = manifest.write_file(candidate, content)
        if candidate != name:
            self.warnings.append(
                f"{manifest.directory / name} was left as it is, because it was edited or PianoScript did not write "
                f"it. The current version is {path.name}."
            )

    def _needs_backup(self, name: str, status: FileStatus) -> bool:
        """An unlisted file may have been edited, and a transcription.json may hold the only copy of a correction."""
        is_document = _get_standard_name(name) == DOCUMENT_FILE_NAME
        return status == "unlisted" or (
            is_document and has_other_corrections(self.manifest.directory / name, self._transcription)
        )
