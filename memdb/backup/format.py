"""An export is one JSON object for each record: its plain fields, and all else under one reserved key."""

import base64
from typing import Annotated, Self

import numpy as np
import numpy.typing as npt
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StrictInt

from memdb.engine.catalog import NEWEST_ANALYZER, VectorSource
from memdb.engine.kind import text_hash
from memdb.engine.learning.queries import KEPT_QUERIES, kept_form
from memdb.engine.values import clean_time
from memdb.engine.vectors.embedding import Vector, unit_vector
from memdb.errors import InvalidInputError
from memdb.formats.rows import RESERVED
from memdb.settings import MAX_DIMENSIONS, MAX_KEY_CHARACTERS

# Raise it with any change that an earlier release would refuse or misread.
FORMAT = 3

_Name = Annotated[str, Field(max_length=MAX_KEY_CHARACTERS)]
_Count = Annotated[StrictInt, Field(ge=0, le=2**53)]
_HALF = np.dtype("<f2")


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Header(_Part):
    """What the collection remembers."""

    kind: _Name
    name: _Name
    language: _Name
    analyzer: Annotated[int, Field(ge=1, le=NEWEST_ANALYZER)] = 1
    embedder: _Name | None = None
    loadable: bool = False
    dimensions: Annotated[int, Field(ge=1, le=MAX_DIMENSIONS)] | None = None

    @property
    def source(self) -> VectorSource | None:
        return None if self.dimensions is None else VectorSource(self.embedder, self.loadable, self.dimensions)


class StoredVector(_Part):
    """Little-endian half-precision numbers in base64. The hash tells if the text was edited in the file."""

    float16: str
    text_hash: str

    @classmethod
    def of(cls, numbers: npt.NDArray[np.float16], text: str) -> Self:
        return cls(float16=base64.b64encode(numbers.astype(_HALF).tobytes()).decode(), text_hash=text_hash(text).hex())

    def numbers_for(self, texts: list[str], dimensions: int | None) -> Vector | None:
        """The vector, unless it was made from another text. Scaling it again could change its last bits."""
        try:
            numbers = np.frombuffer(base64.b64decode(self.float16, validate=True), _HALF).astype(np.float32)
        except ValueError:
            raise InvalidInputError(f"{RESERVED}.vector is damaged: it is not numbers in base64.") from None
        if len(numbers) != dimensions:
            raise InvalidInputError(f"{RESERVED}.vector has {len(numbers)} dimensions, not {dimensions or 0}.")
        unit_vector(numbers, f"{RESERVED}.vector")
        return numbers if any(self.text_hash == text_hash(text).hex() for text in texts) else None


class KeptQuery(_Part):
    text: Annotated[str, AfterValidator(kept_form)]
    vector: StoredVector | None = None

    def numbers(self, dimensions: int | None) -> Vector | None:
        return self.vector.numbers_for([self.text], dimensions) if self.vector else None


class StoredFeedback(_Part):
    helped: _Count
    failed: _Count
    used_at: Annotated[AwareDatetime, AfterValidator(lambda time: clean_time(time, "used_at"))]
    # Oldest first.
    queries: list[KeptQuery] = Field(default_factory=list, max_length=KEPT_QUERIES)


class Extras(_Part):
    """The value of the reserved key. The first line has `format` and `collection`, and the last has `records`.

    Its other fields are the kind's `Attachment`.
    """

    model_config = ConfigDict(extra="allow")

    format: StrictInt | None = None
    collection: Header | None = None
    vector: StoredVector | None = None
    updated_at: AwareDatetime | None = None
    expires_at: AwareDatetime | None = None
    feedback: StoredFeedback | None = None
    records: int | None = None
