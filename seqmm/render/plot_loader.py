"""Imports the plotting module on first use, because matplotlib is optional and slow to import."""

from types import ModuleType

from ..engine.optional_dependencies import require_extra


def import_plots() -> ModuleType:
    """Return the module `plots`, or raise `MissingDependencyError` without matplotlib."""
    require_extra("plot", "matplotlib")
    from . import plots

    return plots
