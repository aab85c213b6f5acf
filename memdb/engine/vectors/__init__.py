"""Making vectors, storing them, and changing a collection's embedder."""
