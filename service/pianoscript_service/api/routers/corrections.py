"""Endpoints that list, add, delete and undo the corrections of a finished transcription."""

import json
import secrets
from dataclasses import asdict
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from pianoscript import Correction, InputError, View
from pianoscript.corrections.model import UnknownCorrectionError, serialize_correction
from pianoscript.pipeline import append_corrections, delete_correction, drop_last_corrections
from pianoscript.transcription import TranscriptionInput
from pianoscript_service.api.dependencies import ViewDependency, require_transcription
from pianoscript_service.api.errors import ApiError
from pianoscript_service.api.revisions import PublisherDependency
from pianoscript_service.api.schemas import CorrectionEntry, CorrectionList, JobView
from pianoscript_service.api.snapshots import SnapshotDependency

MAX_BODY_BYTES = 1 << 16
router = APIRouter(prefix="/v1/jobs/{job_id}/corrections", tags=["corrections"], max_body_size=MAX_BODY_BYTES)
SongQuery = Annotated[int | None, Query(ge=1, description="Only the corrections that apply to the song of this number")]


@router.get("", operation_id="list_corrections")
async def list_corrections(snapshot: SnapshotDependency, song: SongQuery = None) -> CorrectionList:
    """Oldest first."""
    _, result = require_transcription(await snapshot.ensure_ids())
    entries = [CorrectionEntry.model_validate(fields) for fields in result.corrections]
    if song is not None:
        if song > len(result.songs):
            raise ApiError(404, f"There is no song {song}: the recording has {len(result.songs)}.")
        correction_ids = set(result.songs[song - 1].correction_ids)
        entries = [entry for entry in entries if entry.id in correction_ids]
    return CorrectionList(corrections=entries, revision=result.folder)


@router.post("", operation_id="add_correction")
async def add_correction(correction: Correction, view: ViewDependency, publisher: PublisherDependency) -> JobView:
    """Every download after the response includes the correction, whose URL is in the Location header.

    Keys, chords and pitches are as written in the view that the query selects. The detected notes are never modified.
    """
    if correction.is_empty:
        raise InputError("The correction changes nothing.")
    view_fields = {name: value for name, value in asdict(view).items() if value is not None}
    operation = json.dumps(["add", serialize_correction(correction), view_fields], sort_keys=True)
    correction_id = secrets.token_hex(4)  # Random, so that a stale client's id never names a later correction.
    edit = partial(_append_correction, correction, view, correction_id)
    return await publisher.publish(operation, edit, correction_id=correction_id)


def _append_correction(
    correction: Correction, view: View, correction_id: str, source: TranscriptionInput
) -> TranscriptionInput:
    return append_corrections(source, correction, view=view, correction_id=correction_id)


@router.delete("", operation_id="undo_corrections")
async def undo_corrections(publisher: PublisherDependency, steps: Annotated[int, Query(ge=1)] = 1) -> JobView:
    """Removes the last `steps` corrections, whoever made them."""
    return await publisher.publish(f"undo {steps}", partial(drop_last_corrections, steps=steps))


@router.delete("/{correction_id}", operation_id="remove_correction")
async def remove_correction(correction_id: str, publisher: PublisherDependency) -> JobView:
    """Removes one correction, and keeps the others."""
    edit = partial(delete_correction, correction_id=correction_id)
    try:
        return await publisher.publish(f"delete {correction_id}", edit)
    except UnknownCorrectionError as error:
        raise ApiError(404, str(error)) from None
