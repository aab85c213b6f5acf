"""Exporting a collection to JSON Lines, and restoring it. A kind's own data travels through its hooks."""
