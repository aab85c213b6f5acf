"""LangChain's embeddings as a memdb embedder."""

from functools import cached_property

from langchain_core.embeddings import Embeddings


class LangChainEmbedder:
    """LangChain's embeddings with the name and dimensions by which a collection knows its embedder."""

    def __init__(self, embedding: Embeddings, name: str | None) -> None:
        self.embedding = embedding
        models = (getattr(embedding, attribute, None) for attribute in ("model", "model_name", "model_id"))
        model = [model for model in models if isinstance(model, str)][:1]
        self.name = name or ":".join(["langchain", type(embedding).__name__, *model])

    @cached_property
    def dimensions(self) -> int:
        # LangChain's interface has no other way to tell.
        return len(self.embed_query("dimensions"))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self.embedding.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embedding.embed_query(text)
