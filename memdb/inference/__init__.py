"""Embedders, rerankers and LLMs. Each model runtime is imported only when its model is first used."""
