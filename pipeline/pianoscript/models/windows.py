"""Overlapping windows over a stream, in bounded memory. Time is the first axis, and lengths count its elements."""

from collections.abc import Iterable, Iterator
from typing import Self

import torch
from torch import Tensor


class SlidingWindows:
    """Cuts blocks of any size into batches shaped (window, length, ...), independently of the block boundaries.

    Windows start `hop` apart. The stream is padded with `left_padding` zeros, and at least `right_padding` zeros.
    """

    def __init__(
        self, length: int, hop: int, *, left_padding: int = 0, right_padding: int = 0, batch_size: int = 1
    ) -> None:
        self._length, self._hop, self._batch_size = length, hop, batch_size
        self._left_padding, self._right_padding = left_padding, right_padding
        self._buffer: list[Tensor] = []
        self._buffered_length = 0
        self._emitted_length = 0
        """How much of the buffer an earlier window already contained."""

    @classmethod
    def with_margins(cls, core_length: int, margin: int, batch_size: int = 1) -> Self:
        """Create windows whose cores tile the stream, each with `margin` of context on both sides."""
        return cls(
            core_length + 2 * margin, core_length, left_padding=margin, right_padding=margin, batch_size=batch_size
        )

    def feed(self, block: Tensor) -> Iterator[Tensor]:
        """Append `block` to the stream and yield each batch that is now complete."""
        if not self._buffer:
            self._append_block(block.new_zeros(self._left_padding, *block.shape[1:]))
        self._append_block(block)
        while self._buffered_length >= self._get_span(self._batch_size):
            yield self._pop_windows(self._batch_size)

    def finish(self) -> Iterator[Tensor]:
        """Pad the end of the stream and yield the remaining batches."""
        required_length = self._buffered_length + self._right_padding
        if not self._buffer or required_length <= self._emitted_length:
            return
        window_count = 1 + max(0, -((self._length - required_length) // self._hop))
        last = self._buffer[-1]
        self._append_block(last.new_zeros(self._get_span(window_count) - self._buffered_length, *last.shape[1:]))
        for first_index in range(0, window_count, self._batch_size):
            yield self._pop_windows(min(self._batch_size, window_count - first_index))

    def split_stream(self, blocks: Iterable[Tensor]) -> Iterator[Tensor]:
        """Yield every batch of the whole stream `blocks`."""
        for block in blocks:
            yield from self.feed(block)
        yield from self.finish()

    def _get_span(self, window_count: int) -> int:
        return self._length + (window_count - 1) * self._hop

    def _append_block(self, block: Tensor) -> None:
        self._buffer.append(block)
        self._buffered_length += len(block)

    def _pop_windows(self, window_count: int) -> Tensor:
        stream = torch.cat(self._buffer) if len(self._buffer) > 1 else self._buffer[0]
        self._buffer = [stream[window_count * self._hop :]]
        self._buffered_length = len(self._buffer[0])
        self._emitted_length = self._length - self._hop
        return stream[: self._get_span(window_count)].unfold(0, self._length, self._hop).movedim(-1, 1)
