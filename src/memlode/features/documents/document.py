"""A document, as callers get it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any, Self

from memlode.features.documents import paths
from memlode.features.documents.paths import DocumentType
from memlode.model.identity import Scope
from memlode.model.records import SHORT_ID, Memory
from memlode.text.markdown import first_heading


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    """One version of a document. Its title defaults to its first heading, or its file's name."""

    id: str
    path: str
    title: str
    type: DocumentType
    content: str
    metadata: Mapping[str, Any]
    scope: Scope
    workspace: str | None
    agent: str | None
    version: int
    deleted: bool
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, memory: Memory) -> Self:
        path = memory.key or ""
        return cls(
            id=memory.id,
            path=path,
            title=memory.summary or first_heading(memory.content) or PurePosixPath(path).stem,
            type=paths.type_of(path),
            content=memory.content,
            metadata=memory.metadata,
            scope=memory.scope,
            workspace=memory.workspace if memory.scope == "workspace" else None,
            agent=memory.agent,
            version=memory.version,
            deleted=memory.kind == "deleted",
            created_at=memory.created_at,
            updated_at=memory.updated_at,
        )

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID]

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""
        return asdict(self) | {
            "created_at": self.created_at.isoformat(),
            "updated_at": self.updated_at.isoformat(),
        }
