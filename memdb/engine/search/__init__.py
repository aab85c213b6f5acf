"""Exact, keyword, vector and hybrid search."""
