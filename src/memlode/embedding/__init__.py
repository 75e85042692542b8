"""Texts into vectors: a local ONNX model, an OpenAI-compatible endpoint or the user's own function."""

from memlode.embedding.base import Embedder, Vectors
from memlode.embedding.choose import EmbedderSpec, from_record, resolve
from memlode.embedding.endpoint import OpenAIEmbedder
from memlode.embedding.files import DEFAULT_MODEL
from memlode.embedding.local import OnnxEmbedder

__all__ = [
    "DEFAULT_MODEL",
    "Embedder",
    "EmbedderSpec",
    "OnnxEmbedder",
    "OpenAIEmbedder",
    "Vectors",
    "from_record",
    "resolve",
]
