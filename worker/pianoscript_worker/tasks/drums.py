"""The drum jobs: classifying a hit, classifying a groove's style, and reading an image of a bar.

Widths are in Verovio's units, in which a staff is 72 high.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from pianoscript import Models, Progress, drums
from pianoscript.core.performance import Meter
from pianoscript.core.progress import ProgressCallback
from pianoscript_jobs.db.entities import ClassifyRequest, DrumJobResult, DrumRequest, Job, ReadRequest, StyleRequest
from pianoscript_jobs.storage import JobStorage

MIN_BAR_WIDTH, MIN_STROKE_WIDTH = 800, 55
THUMBNAIL_SIZE_PX = 1200


@dataclass(frozen=True)
class _DrumOutput:
    answer: str
    files: Mapping[str, str | bytes]
    warnings: tuple[str, ...] = ()
    title: str | None = None
    """Overrides the job's title: an uploaded transcription.json has one."""


def run_drum_job(
    job: Job, request: DrumRequest, storage: JobStorage, models: Models, on_progress: ProgressCallback
) -> DrumJobResult:
    """Write a revision directory, which is unpublished until the returned result is stored in the job's row."""
    on_progress(Progress("reading", 0))
    upload_path = storage.get_upload_path(job.id)
    match request:
        case ClassifyRequest():
            output = _classify_hit(upload_path)
        case StyleRequest():
            output = _classify_style(upload_path, request, models, on_progress)
        case ReadRequest():
            output = _read_bar(upload_path, request)
    with storage.create_revision(job.id) as directory:
        for name, content in output.files.items():
            (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return DrumJobResult(
        folder=directory.name,
        title=output.title or job.title,
        files=list(output.files),
        warnings=list(output.warnings),
        answer=output.answer,
    )


def _classify_hit(upload_path: Path) -> _DrumOutput:
    sample = drums.classify(upload_path)
    label = sample.drum.replace("_hat", "-hat").replace("_", " ").capitalize()
    return _DrumOutput(label, {"sample.json": json.dumps(asdict(sample))})


def _classify_style(
    upload_path: Path, request: StyleRequest, models: Models, on_progress: ProgressCallback
) -> _DrumOutput:
    groove = drums.style(upload_path, request.to_options(), models=models, on_progress=on_progress)
    files = {"groove.json": json.dumps(groove.to_json()), "map.html": drums.style_map(groove)}
    return _DrumOutput(groove.styles[0].name, files, groove.warnings, groove.title)


def _read_bar(upload_path: Path, request: ReadRequest) -> _DrumOutput:
    from pianoscript.export.drum_engraving import engrave_drum_chart_svg
    from pianoscript.theory.drum_bar import compute_onsets, get_bar_quarters, infer_meter

    bar = drums.read(upload_path)
    from pianoscript.io.image import open_image  # After `read`, which reports a missing Pillow.

    image, png_buffer = open_image(upload_path), io.BytesIO()
    image.thumbnail((THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX))
    image.save(png_buffer, "PNG", compress_level=1)
    meter = Meter.parse(request.bar_meter) if request.bar_meter else infer_meter(bar)
    files: dict[str, str | bytes] = {
        "bar.json": json.dumps([stroke.to_json() for stroke in bar]),
        "bar.mid": drums.to_midi([bar], meter, request.bar_tempo),
        "bar.musicxml": drums.to_musicxml([bar], meter, request.bar_tempo, title=request.title),
        "bar.svg": engrave_drum_chart_svg(
            drums.to_musicxml([bar], meter), max(MIN_BAR_WIDTH, MIN_STROKE_WIDTH * len(bar))
        ),
        "picture.png": png_buffer.getvalue(),
    }
    length_quarters = compute_onsets(bar)[-1]
    warning = f"The strokes add up to {float(length_quarters):.3g} quarter notes, which is not a bar of {meter}."
    return _DrumOutput(f"A bar of {meter}", files, () if length_quarters == get_bar_quarters(meter) else (warning,))
