"""Naming a model, and importing the package that runs it."""

import importlib
import os
from pathlib import Path
from typing import Any

from memdb.errors import InvalidInputError, ModelError


def model_name(name: str | os.PathLike[str]) -> str:
    """A hub name as it is; a folder as its absolute path, which means the same from any working directory."""
    text = os.fspath(name)
    if not text.strip():
        raise InvalidInputError("The model's name is empty. Give a Hugging Face model name or a folder.")
    # Unlike Path.is_dir, this does not raise on a name that is too long for a path.
    if isinstance(name, os.PathLike) or text.startswith((".", "~")) or os.path.isdir(text):  # noqa: PTH112
        return str(Path(text).expanduser().resolve())
    return text


def import_extra(package: str, purpose: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(package.replace("-", "_"))
    except ImportError as error:
        raise ModelError(f"{purpose} needs the package {package} ({error}). Run: pip install {package}") from error
