"""Reads JSON one value at a time, so that memory does not grow with the file. Positions count characters from 0."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, TextIO

MAX_VALUE_CHARACTERS = 1 << 20
"""The lookahead, and so the longest value that `read_value` is certain to accept."""
_WHITESPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class JsonStream:
    """A pull parser. Each method raises ValueError for text that is not JSON."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._buffer, self._index, self._buffer_position, self._is_exhausted = file, "", 0, 0, False

    @property
    def position(self) -> int:
        return self._buffer_position + self._index

    def peek_character(self) -> str:
        """Skip whitespace, and return the next character without consuming it. Return "" at the end of the file."""
        while True:
            if character := self._buffer[self._index : self._index + 1].strip(" \t\r\n"):
                if self._is_exhausted or len(self._buffer) - self._index >= MAX_VALUE_CHARACTERS:
                    return character
                self._fill_buffer()
            elif self._index < len(self._buffer):
                self._index = _WHITESPACE.match(self._buffer, self._index).end()  # type: ignore[union-attr]
            elif self._is_exhausted:
                return ""
            else:
                self._fill_buffer()

    def read_value(self) -> Any:
        self.peek_character()
        try:
            value, self._index = _DECODER.raw_decode(self._buffer, self._index)
        except json.JSONDecodeError as error:
            is_cut_off = error.pos >= self._index + MAX_VALUE_CHARACTERS or error.msg.startswith("Unterminated")
            if is_cut_off and not self._is_exhausted:
                message = f"the value at character {self.position} is longer than {MAX_VALUE_CHARACTERS} characters"
                raise ValueError(message) from None
            position = self._buffer_position + error.pos
            raise ValueError(f"{error.msg.removesuffix(' at')} at character {position}") from None
        except RecursionError:
            raise ValueError(f"the value at character {self.position} is nested too deeply") from None
        return value

    def iterate_indices(self) -> Iterator[int]:
        """Yield the index of each item of the next value, an array. The caller must read the item."""
        return self._iterate_members("[", "]")

    def iterate_keys(self) -> Iterator[str]:
        """Yield each key of the next value, an object. The caller must read the key's value."""
        for _ in self._iterate_members("{", "}"):
            if self.peek_character() != '"':
                raise ValueError(f"Expecting a property name at character {self.position}")
            key = self.read_value()
            self._consume_character(":")
            yield key

    def _iterate_members(self, opening: str, closing: str) -> Iterator[int]:
        self._consume_character(opening)
        for index in count():
            if self.peek_character() == closing:
                break
            if index:
                self._consume_character(",")
            yield index
        self._index += 1

    def _consume_character(self, expected: str) -> None:
        if self.peek_character() != expected:
            raise ValueError(f"Expecting {expected!r} at character {self.position}")
        self._index += 1

    def _fill_buffer(self) -> None:
        text = self._file.read(MAX_VALUE_CHARACTERS)
        self._buffer_position, self._is_exhausted = self.position, not text
        self._buffer, self._index = self._buffer[self._index :] + text, 0
