"""Pure functions over text: terms, chunks, dates and credentials."""
