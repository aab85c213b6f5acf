"""The states of a search, linked in a graph and claimed by workers."""
