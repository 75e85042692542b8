"""What is built on memories and search."""
