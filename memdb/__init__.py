"""An AI agent's memory in PostgreSQL, found again by BM25, by meaning, or both."""
