"""The kinds of record, a folder each."""
