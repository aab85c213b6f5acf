"""What the serializers, scorers, judges and context builders of `exp_cache` have in common."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class CacheStrategy(BaseModel):
    """A pydantic model, as in MetaGPT, so that subclasses written for it keep their declared fields."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="allow")

    def __new__(cls, *args: object, **kwargs: object) -> Self:
        # Lets a subclass set attributes in a plain __init__ that never calls pydantic's.
        self = super().__new__(cls)
        object.__setattr__(self, "__pydantic_extra__", {})
        object.__setattr__(self, "__pydantic_fields_set__", set())
        object.__setattr__(self, "__pydantic_private__", None)
        return self
