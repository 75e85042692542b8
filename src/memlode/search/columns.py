"""Arrays of one length that grow together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]

NONE = -1  # in place of a row: there is no such row


class Columns:
    def __init__(self) -> None:
        self.size = 0
        self._expected = 0
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A view: writing to it changes the column. Rows run along the last axis."""
        return self._arrays[name][..., : self.size]

    def expect(self, size: int) -> None:
        """Make room for so many rows at the next append, rather than by copying again and again."""
        self._expected = size

    def append(self, **columns: NDArray[Any]) -> None:
        end = self.size + next(iter(columns.values())).shape[-1]
        for name, values in columns.items():
            array = self._arrays.get(name)
            if array is None or array.shape[-1] < end:
                room = max(end, self._expected)
                roomier = np.empty((*values.shape[:-1], room + room // 8 + 64), values.dtype)
                if array is not None:
                    roomier[..., : self.size] = array[..., : self.size]
                array = self._arrays[name] = roomier
            array[..., self.size : end] = values
        self.size = end
