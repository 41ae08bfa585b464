"""A memory index that compares a query with every vector, and keeps each in a file of its own."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np


class ExactIndex:
    def __init__(self, folder: Path, options: Mapping[str, Any]) -> None:
        self._folder = folder

    def add(self, space: str, keys: Sequence[int], vectors: Any) -> None:
        (folder := self._of(space)).mkdir(parents=True, exist_ok=True)
        for key, vector in zip(keys, vectors, strict=True):
            np.save(folder / f"{key}.npy", vector)

    def search(self, spaces: Sequence[str], vector: Any, limit: int) -> list[int]:
        files = [file for space in spaces for file in self._of(space).glob("*.npy")]
        return [int(file.stem) for file in sorted(files, key=lambda file: -(np.load(file) @ vector))[:limit]]

    def erase(self, keys: Collection[int]) -> None:
        for file in self._files():
            if int(file.stem) in keys:
                file.unlink()

    def count(self) -> int:
        return len(self._files())

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        pass

    def _of(self, space: str) -> Path:
        return self._folder / space.encode().hex()

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*/*.npy"))
