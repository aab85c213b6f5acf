"""Each mode of search as one statement, a function of a connection."""
