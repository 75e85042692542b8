"""A loaded ONNX model. Importing this module loads onnxruntime."""

from pathlib import Path

import numpy as np

from memlode.embedding.base import Vectors
from memlode.embedding.recipe import Recipe
from memlode.embedding.sessions import Session
from memlode.model.errors import EmbeddingError


class Network:
    def __init__(self, file: Path, recipe: Recipe, threads: int = 1) -> None:
        self._shared = Session(file, threads)
        # Whole windows keep threads busier than shares of one do. It is loaded only if it comes to that.
        self._single = Session(file, 1) if threads > 1 else self._shared
        self._inputs = [each.name for each in self._shared.get().get_inputs()]
        outputs = {each.name: each.shape for each in self._shared.get().get_outputs()}
        self._states = next((name for name, shape in outputs.items() if len(shape) == 3), None)
        self._pooled = next((name for name in outputs if name == "sentence_embedding"), None)
        if not self._pooled and (recipe.projects or not self._states):
            raise EmbeddingError(f"{file} gives no sentence vectors: choose a sentence model's full export")
        self._pooling = recipe.pooling
        width = outputs[self._pooled or self._states][-1]
        self.dimensions = width if isinstance(width, int) else len(self.sentence([0]))

    def sentence(self, window: list[int], alone: bool = True) -> Vectors:
        """One vector for the window, not yet of unit length. If it runs `alone`, it gets all the threads."""
        if self._pooled:
            return self._run(self._pooled, window, alone)
        states = self.tokens(window, alone)
        chosen = {"mean": states, "cls": states[:1], "last": states[-1:]}[self._pooling]
        return np.asarray(chosen.mean(axis=0))

    def tokens(self, window: list[int], alone: bool = True) -> Vectors:
        """One vector for each token of the window."""
        if not self._states:
            raise EmbeddingError("this model's ONNX export gives no token vectors")
        return self._run(self._states, window, alone)

    def _run(self, output: str, window: list[int], alone: bool) -> Vectors:
        # One window at a time: an int8 model scales each layer by the largest value in the whole
        # batch, so that in a batch a text's vector would depend on the other texts.
        ids = np.array([window], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(window), dtype=np.int64)[None],
        }
        feed = {name: known[name] for name in self._inputs if name in known}
        session = self._shared if alone else self._single
        return np.asarray(session.get().run([output], feed)[0][0], np.float32)
