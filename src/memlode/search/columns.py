"""Arrays of one length that grow together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Columns:
    def __init__(self) -> None:
        self.size = 0
        self._arrays: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A view: writing to it changes the column. Rows run along the last axis."""
        return self._arrays[name][..., : self.size]

    def append(self, **columns: NDArray[Any]) -> None:
        end = self.size + next(iter(columns.values())).shape[-1]
        for name, values in columns.items():
            array = self._arrays.get(name)
            if array is None or array.shape[-1] < end:
                roomier = np.empty((*values.shape[:-1], end + end // 8 + 64), values.dtype)
                if array is not None:
                    roomier[..., : self.size] = array[..., : self.size]
                array = self._arrays[name] = roomier
            array[..., self.size : end] = values
        self.size = end
