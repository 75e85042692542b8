"""Every error that Memlode raises. Messages are one line, and name the cause.

MemlodeError
├── InvalidInput      the call was wrong, and nothing changed
├── NotFound          no such memory, document or version is visible to the caller
├── Conflict          the version has moved on, or the key is taken
├── Paused            the user has paused saving
├── StoreError        the database can't be opened, read or written
└── EmbeddingError    the model can't be loaded, or gave no usable vectors
"""


class MemlodeError(Exception):
    """The root of Memlode's errors."""


class InvalidInput(MemlodeError, ValueError):
    """The call was wrong, and nothing changed."""


class NotFound(MemlodeError, LookupError):
    """No such memory, document or version is visible to the caller."""


class Conflict(MemlodeError):
    """The version has moved on, or the key is taken."""


class Paused(MemlodeError):
    """The user has paused saving. Reading and forgetting still work."""


class StoreError(MemlodeError):
    """The database can't be opened, read or written."""


class EmbeddingError(MemlodeError):
    """The model can't be loaded, or gave no usable vectors."""
