"""Parses a multipart/form-data upload in constant memory, writing its `file` part straight to disk.

Starlette's parser would spool the file to the system's temporary directory, and check the disk only afterwards.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from pianoscript import InputError

FILE_FIELD = "file"
MAX_FIELD_BYTES = 4096
MAX_FORM_OVERHEAD_BYTES = 1 << 16
"""The limit on everything except the file's content: text fields, part headers and boundaries."""


class UploadParser:
    """Accepts one file and the text fields `field_names`. Raises InputError at the first chunk that is invalid."""

    def __init__(self, content_type: str, field_names: Collection[str], output_file: BinaryIO) -> None:
        self.filename, self.file_size = "", 0
        self._field_names, self._output_file = (FILE_FIELD, *field_names), output_file
        self._fields: dict[str, str] = {}
        self._body_size, self._has_file, self._is_complete = 0, False, False
        self._header_name = self._header_value = self._disposition = self._part_value = b""
        self._part_name = ""
        with self._convert_parse_errors():
            media_type, parameters = parse_options_header(content_type)
            if media_type != b"multipart/form-data" or not parameters.get(b"boundary"):
                raise FormParserError("The Content-Type is not multipart/form-data with a boundary")
            self._parser = MultipartParser(
                parameters[b"boundary"],
                {
                    "on_header_field": self._on_header_field,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": self._on_part_data,
                    "on_part_end": self._on_part_end,
                    "on_end": self._on_end,
                },
            )

    def write(self, chunk: bytes) -> None:
        with self._convert_parse_errors():
            self._parser.write(chunk)
        self._body_size += len(chunk)
        if self._body_size - self.file_size > MAX_FORM_OVERHEAD_BYTES:
            raise InputError(f"The form is longer than {MAX_FORM_OVERHEAD_BYTES} bytes, not counting the file.")

    def finalize(self) -> dict[str, str]:
        """Check that the body was complete, and return its non-empty text fields."""
        if not (self._has_file and self._is_complete):
            raise InputError("The form has no `file` field, or ends before its closing boundary.")
        if not self.file_size:
            raise InputError("The file is empty.")
        return self._fields

    @contextmanager
    def _convert_parse_errors(self) -> Iterator[None]:
        try:
            yield
        except (FormParserError, UnicodeError) as error:
            names = ", ".join(self._field_names)
            raise InputError(f"{error}. Send multipart/form-data in UTF-8, with only these fields: {names}.") from None

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def _on_headers_finished(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._part_name = parameters.get(b"name", b"").decode()
        self._disposition = self._part_value = b""
        if self._part_name not in self._field_names:
            raise FormParserError(f"There is no field called {self._part_name!r}")
        if self._part_name == FILE_FIELD:
            if self._has_file:
                raise InputError("Send one file for each job.")
            # A Windows client may send the name in its code page, which is no reason to refuse the recording.
            self._has_file, self.filename = True, parameters.get(b"filename", b"").decode(errors="replace")

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._part_name == FILE_FIELD:
            self.file_size += self._output_file.write(data[start:end])
        else:
            self._part_value += data[start:end]
            if len(self._part_value) > MAX_FIELD_BYTES:
                raise InputError(f"The field `{self._part_name}` is longer than {MAX_FIELD_BYTES} bytes.")

    def _on_part_end(self) -> None:
        if self._part_value:
            self._fields[self._part_name] = self._part_value.decode()

    def _on_end(self) -> None:
        self._is_complete = True
