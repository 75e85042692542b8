"""The tables and the SQL that every database shares, and what differs between databases."""
