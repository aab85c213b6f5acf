"""An AI agent's memory in PostgreSQL, found again by BM25, by meaning, or both."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memdb.exports import *  # noqa: F403
else:
    # The library takes a second to import, which `memdb --help` should not wait for.
    import importlib
    import importlib.util

    def __getattr__(name: str) -> object:
        if name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        if name == "__all__" or not name.startswith("_"):
            exports = importlib.import_module(f"{__name__}.exports")
            globals().update({public: getattr(exports, public) for public in [*exports.__all__, "__all__"]})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*__getattr__("__all__"), *globals()})
