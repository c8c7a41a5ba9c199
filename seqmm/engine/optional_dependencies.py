"""Checks that the libraries of an optional feature are installed."""

from importlib.util import find_spec


class MissingDependencyError(ImportError):
    """A feature requires a library that is not installed, or not in a usable version."""


def require_extra(extra: str, *module_names: str) -> None:
    """Raise `MissingDependencyError`, naming the pip `extra`, if a module is not installed."""
    missing_names = [name for name in module_names if not find_spec(name)]
    if missing_names:
        raise MissingDependencyError(
            f"This feature requires {' and '.join(missing_names)}. In your clone of"
            f' seq_micro_macro, run: pip install ".[{extra}]"'
        )
