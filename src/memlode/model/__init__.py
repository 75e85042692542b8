"""Frozen records, identity, validation and errors. Nothing here does I/O."""
