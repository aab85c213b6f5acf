"""Reading the JSON object that an LLM was asked for, whatever prose, fences or drafts stand around it."""

import re
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from memdb.errors import BadReplyError, InvalidInputError
from memdb.formats.strict_json import parse_json

Form = TypeVar("Form", bound=BaseModel)

# Braces in prose, as in "the form {add, replace}", start no object.
_START = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|\Z)""")
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*"?|[{}]', re.DOTALL)


class InvalidReplyError(BadReplyError):
    """The LLM answered, but not as it was asked to."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"The LLM's reply is not valid: {problem[:200]}. Nothing was written from it.")


def read_reply(reply: str, form: type[Form]) -> Form:
    """The last object in the reply. An earlier one is a draft, so it never stands in for a last one that is broken."""
    try:
        return form.model_validate(parse_json(_last_object(reply)))
    except InvalidInputError:
        raise InvalidReplyError("it is no JSON object, or repeats a key") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidReplyError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _last_object(reply: str) -> str:
    last, position = "", 0
    while start := _START.search(reply, position):
        depth = 0
        for token in _STRING_OR_BRACE.finditer(reply, start.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                last, position = reply[start.start() : token.end()], token.end()
                break
        else:
            raise InvalidReplyError("it is cut short")
    return last
