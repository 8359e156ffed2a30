"""Reads a transcription.json, in UTF-8 or UTF-16, as the TranscriptionInput that it was built from.

The file is streamed, and each item of a long list is validated as it is read. So a damaged file is refused at its
first fault, and memory holds only valid items. A location is a dotted path, such as `heard.pulse.3`.
"""

import json
from pathlib import Path
from typing import Any

from pianoscript.core.errors import InputError
from pianoscript.serialization.json_stream import JsonStream
from pianoscript.serialization.writer import FORMAT_VERSION
from pianoscript.transcription import TranscriptionInput

MAX_DOCUMENT_BYTES = 200 << 20
MAX_VALUE_COUNT = 1_500_000
"""List items and fields together. It allows four hours at 100 notes a second, which are read in under 1 GB."""
MAX_UNVALIDATED_CHARACTERS, VALUE_OVERHEAD_CHARACTERS = 8 << 20, 64
"""Limits the values that are validated only after the last is read. Each counts as its length plus the overhead."""


def is_json_document(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")


def read_transcription_input(path: Path) -> TranscriptionInput:
    from pianoscript.serialization.schema import parse_document  # Importing pydantic would slow every other input.

    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"The JSON file is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB.")
    with path.open("rb") as binary_file:
        encoding = json.detect_encoding(binary_file.read(4))
    try:
        with path.open(encoding=encoding, errors="surrogatepass") as file:
            stream = JsonStream(file)
            document = _DocumentReader(stream).read_object()
            if stream.peek_character():
                raise ValueError(f"Extra data at character {stream.position}")
    except ValueError as error:
        raise InputError(f"The JSON file is damaged: {error}.") from error
    _check_version(document.get("format_version"))
    return parse_document(document)


def _check_version(version: object) -> None:
    if not isinstance(version, int | float):
        raise InputError("The JSON file is not a transcription.json: it has no format_version.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"This transcription.json has format_version {version}, from a newer PianoScript; "
            f"upgrade this one, which reads format_version {FORMAT_VERSION}."
        )


class _DocumentReader:
    """Collects the fields that the schema declares, and discards the others."""

    def __init__(self, stream: JsonStream) -> None:
        self._stream, self._value_count, self._unvalidated_character_count = stream, 0, 0

    def read_object(self, prefix: str = "") -> dict[str, Any]:
        from pianoscript.serialization.schema import ITEM_ADAPTERS, STORED_FIELDS, parse_item

        stream, fields = self._stream, dict[str, Any]()
        for key in stream.iterate_keys():
            self._count_value()
            location, is_array = prefix + key, stream.peek_character() == "["
            if location not in STORED_FIELDS:
                for _ in stream.iterate_indices() if is_array else range(1):
                    self._read_value()
            elif location == "heard" and stream.peek_character() == "{":
                fields[key] = self.read_object("heard.")
            elif not is_array:
                fields[key] = self._read_unvalidated_value(location)
            elif location in ITEM_ADAPTERS:
                fields[key] = [parse_item(location, index, self._read_value()) for index in stream.iterate_indices()]
            else:
                fields[key] = [self._read_unvalidated_value(location) for _ in stream.iterate_indices()]
            if location == "format_version":  # Before the items of a newer format are reported as damaged.
                _check_version(fields[key])
        return fields

    def _read_unvalidated_value(self, location: str) -> Any:
        self._stream.peek_character()
        start_position, value = self._stream.position, self._read_value()
        self._unvalidated_character_count += self._stream.position - start_position + VALUE_OVERHEAD_CHARACTERS
        if self._unvalidated_character_count > MAX_UNVALIDATED_CHARACTERS:
            raise InputError(f"The transcription.json is damaged at {location}: the field is too large.")
        return value

    def _read_value(self) -> Any:
        self._count_value()
        return self._stream.read_value()

    def _count_value(self) -> None:
        self._value_count += 1
        if self._value_count > MAX_VALUE_COUNT:
            raise InputError(f"The JSON file has more than the limit of {MAX_VALUE_COUNT:,} notes and other items.")
