"""Which embedder a handle was opened with, and whether that suits the collection."""

import os
from dataclasses import dataclass, replace
from types import EllipsisType

from memdb.engine import values
from memdb.engine.catalog import VectorSource
from memdb.errors import EmbedderMismatchError, InvalidInputError
from memdb.inference.embedders import DEFAULT_DIMENSIONS, DEFAULT_MODEL, Embedder, load_embedder
from memdb.inference.failures import model_errors
from memdb.settings import MAX_DIMENSIONS

# `...` stands for an argument that was left out.
EmbedderArgument = str | os.PathLike[str] | Embedder | EllipsisType | None


@dataclass(frozen=True)
class EmbedderChoice:
    embedder: Embedder | None = None
    # Whether an argument was given at all, None included.
    given: bool = False
    # Whether it was a model's name, which a later handle may load by itself.
    loadable: bool = False
    # Whether it was given to `connect`, for all collections, and not for this one.
    inherited: bool = False

    @classmethod
    def of(cls, argument: EmbedderArgument, fallback: "EmbedderChoice | None" = None) -> "EmbedderChoice":
        if argument is ...:
            return replace(fallback, inherited=True) if fallback else cls()
        if argument is None:
            return cls(given=True)
        if isinstance(argument, str | os.PathLike):
            return cls(load_embedder(argument), given=True, loadable=True)
        # `dimensions` may be a property that calls the model.
        with model_errors("The embedder failed"):
            parts = [hasattr(argument, part) for part in ("name", "dimensions", "embed_documents", "embed_query")]
        if not all(parts):
            raise InvalidInputError(
                "embedder must be a model's name or folder, None, or an object with name, dimensions, "
                f"embed_documents and embed_query; this {type(argument).__name__} is none of those."
            )
        values.clean_key(argument.name, "The embedder's name")
        return cls(argument, given=True)

    @property
    def keyword_only(self) -> bool:
        return self.given and self.embedder is None

    def can_embed(self, source: VectorSource) -> bool:
        """Whether queries are to be embedded. If they are, `embedder_for` may still refuse."""
        return not self.keyword_only and bool(source.embedder or self.embedder)

    def new_source(self, supplied_dimensions: int | None = None) -> VectorSource | None:
        """What a collection created through this handle remembers. The dimensions are those of vectors passed in."""
        if self.embedder is not None:
            dimensions = values.clean_integer(self.embedder.dimensions, "The embedder's dimensions", 1, MAX_DIMENSIONS)
            return VectorSource(self.embedder.name, self.loadable, dimensions)
        if not self.given and supplied_dimensions in {None, DEFAULT_DIMENSIONS}:
            return VectorSource(DEFAULT_MODEL, True, DEFAULT_DIMENSIONS)
        return None if supplied_dimensions is None else VectorSource(None, False, supplied_dimensions)

    def check(self, source: VectorSource, label: str) -> None:
        """Refuse an embedder other than the one that made the collection's vectors."""
        embedder = self.embedder
        if embedder is None:
            return
        if embedder.name != source.embedder:
            raise _mismatch(label, source, f'"{embedder.name}"', embedder.name)
        if not self.loadable and embedder.dimensions != source.dimensions:
            raise _mismatch(label, source, f'"{embedder.name}" of {embedder.dimensions} dimensions', embedder.name)

    def embedder_for(self, source: VectorSource, label: str) -> Embedder:
        """The embedder that makes vectors like the collection's."""
        self.check(source, label)
        if self.embedder is not None:
            return self.embedder
        if source.embedder is None:
            raise EmbedderMismatchError(
                f"{label} holds vectors that were supplied to it, and has no embedder to make one. "
                f"Pass vectors= to add and vector= to search, or run: memdb reembed {label} --embedder MODEL"
            )
        if self.given:
            raise _mismatch(label, source, "embedder=None", "MODEL")
        if not source.loadable:
            raise EmbedderMismatchError(
                f'{label} holds vectors from the embedder object "{source.embedder}". Open it with that object, '
                f"search it by keyword, or run: memdb reembed {label} --embedder MODEL"
            )
        return load_embedder(source.embedder)

    def no_vectors(self, label: str) -> EmbedderMismatchError:
        model = self.embedder.name if self.embedder else DEFAULT_MODEL
        return EmbedderMismatchError(
            f"{label} is keyword-only: it has no vectors. Open it with embedder=None and search it by keyword, "
            f"or give it vectors with reembed(), or run: memdb reembed {label} --embedder {model}"
        )


def _mismatch(label: str, source: VectorSource, opened_with: str, model: str) -> EmbedderMismatchError:
    origin = "the caller" if source.embedder is None else f'"{source.embedder}"'
    return EmbedderMismatchError(
        f"{label} holds vectors from {origin} ({source.dimensions} dimensions), but was opened with {opened_with}. "
        f"Open it with {'embedder=None' if source.embedder is None else origin}, "
        f"or run: memdb reembed {label} --embedder {model}"
    )
