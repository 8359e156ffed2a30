"""Reads the checkpoint format that torch wrote before 1.6, which `torch.load(weights_only=True)` refuses.

The file is five pickles (magic number, protocol version, system information, the saved object and its storage keys),
then each storage as a little-endian int64 element count and its raw bytes. Only plain data, OrderedDict and CPU
tensors are ever constructed, so a file cannot run code.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
ALLOWED_GLOBALS = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": lambda data, offset, size, stride, *_: data.as_strided(size, stride, offset),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
}


class _TensorUnpickler(pickle.Unpickler):
    """Resolves globals from ALLOWED_GLOBALS. Tensors are views of `storages`, which the caller fills afterwards."""

    def __init__(self, file: BinaryIO, max_bytes: int = 0) -> None:
        super().__init__(file, encoding="utf-8")
        self.storages: dict[str, Tensor] = {}
        self._remaining_bytes = max_bytes

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"the global {module}.{name} is not allowed")
        return ALLOWED_GLOBALS[f"{module}.{name}"]

    def persistent_load(self, persistent_id: Any) -> Tensor:
        kind, dtype, key, _device, element_count, view = persistent_id
        if kind != "storage" or view is not None:
            raise pickle.UnpicklingError(f"a persistent id of kind {kind!r} with view {view!r} is not supported")
        if key not in self.storages:
            self._remaining_bytes -= element_count * dtype.itemsize
            if self._remaining_bytes < 0:
                raise pickle.UnpicklingError("the storages are larger than the file")
            self.storages[key] = torch.zeros(element_count, dtype=dtype)
        return self.storages[key]


def read_legacy_checkpoint(path: Path) -> Any:
    """Return the object saved at `path`. Like any unpickler, this can raise any exception for a damaged file."""
    with path.open("rb") as file:
        magic_number, _protocol_version, _system_information = (_TensorUnpickler(file).load() for _ in range(3))
        if magic_number != MAGIC_NUMBER:
            raise pickle.UnpicklingError("the file does not start with torch's magic number")
        unpickler = _TensorUnpickler(file, path.stat().st_size)
        checkpoint, storage_keys = unpickler.load(), _TensorUnpickler(file).load()
        if sorted(storage_keys) != sorted(unpickler.storages):
            raise pickle.UnpicklingError("the storage keys do not match the tensors")
        for key in storage_keys:
            storage, element_count = unpickler.storages[key], int.from_bytes(file.read(8), "little")
            if element_count != len(storage) or file.readinto(storage.view(torch.uint8).numpy().data) != storage.nbytes:
                raise pickle.UnpicklingError(f"storage {key} is truncated")
    return checkpoint
