"""The one loop that runs something again after a failure."""

import itertools
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# Told an error and the number of the attempt that raised it, it says whether to make another.
Policy = Callable[[Exception, int], bool]


def retry(attempt: Callable[[int], T], again: Policy) -> T:
    """Call `attempt` with 1, 2, 3 and so on, until it returns or `again` lets its error through."""
    for number in itertools.count(1):
        try:
            return attempt(number)
        except Exception as error:
            if not again(error, number):
                raise
    raise AssertionError


def after(error_type: type[Exception], *, attempts: float) -> Policy:
    """Try again after this type of error, up to `attempts` in all."""
    return lambda error, number: isinstance(error, error_type) and number < attempts
