"""Reads and writes, each a function of a connection. None of them commits or embeds."""
