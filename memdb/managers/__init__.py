"""MetaGPT-shaped classes over the collections. They hold no SQL."""
