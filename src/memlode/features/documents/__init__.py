"""Markdown documents at paths. Each is a memory whose key is its path."""

from memlode.features.documents.document import Document
from memlode.features.documents.paths import DocumentType, steers
from memlode.features.documents.verbs import Documents

__all__ = ["Document", "DocumentType", "Documents", "steers"]
