"""One vector to search with, made from several texts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from memdb.engine import values
from memdb.engine.reference import Reference
from memdb.engine.vectors.embedding import Vector, embed_query


def mean_query_vector(ref: Reference[Any], texts: Iterable[str]) -> Vector | None:
    """The mean of the texts' vectors as queries. None if all are blank, or the collection is searched by keyword."""
    queries = [query for text in texts if not values.is_blank(query := values.clean_text(text, "A text to embed"))]
    catalog = ref.refresh()
    source = None if catalog is None else catalog.source
    if not queries or source is None or not ref.choice.can_embed(source):
        return None
    embedder = ref.choice.embedder_for(source, ref.label)
    mean: Vector = np.mean([embed_query(embedder, query, source.dimensions) for query in queries], axis=0)
    return mean
