"""The interface of a source separator. All of its audio is at SEPARATION_SAMPLE_RATE, in Hz."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from torch import Tensor

SEPARATION_SAMPLE_RATE = 44100


@dataclass(frozen=True)
class Stems:
    """One block of a recording's stems: mono, and of equal length."""

    keys: Tensor
    """The sum of Demucs's other and bass sources, because it assigns a keyboard's low notes to bass."""
    bass: Tensor


type Separator = Callable[[Iterable[Tensor]], Iterator[Stems]]
"""Takes a recording as blocks shaped (sample, 2). Its output may be zero-padded at the end."""
