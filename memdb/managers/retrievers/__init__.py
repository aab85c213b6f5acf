"""MetaGPT's retriever interfaces, and a retriever over any collection."""
