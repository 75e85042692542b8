"""Writing, reading and embedding memories, as one identity on one store."""
