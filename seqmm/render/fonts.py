"""Selects installed fonts that have glyphs for the labels of a figure."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager, ft2font, rcParams

_REGULAR_WEIGHT = 400


def select_font_families(texts: Iterable[str]) -> list[str]:
    """Return the default font family, followed by fallbacks for the characters that it lacks."""
    families = list(rcParams["font.family"])
    default_font_path = font_manager.findfont(font_manager.FontProperties(family=families))
    missing_code_points = set(map(ord, "".join(texts))) - _read_code_points(default_font_path)
    if not missing_code_points:
        return families
    for font in _list_installed_fonts():
        covered_code_points = missing_code_points & _read_code_points(font.fname)
        if covered_code_points:
            families.append(font.name)
            missing_code_points -= covered_code_points
        if not missing_code_points:
            break
    return families


@cache
def _list_installed_fonts() -> list[font_manager.FontEntry]:
    """Return the installed fonts, with the regular styles and weights first."""
    manager = font_manager.fontManager
    # Matplotlib caches its list on disk, so the list lacks fonts that were installed later.
    known_paths = {font.fname for font in manager.ttflist}
    for path in set(font_manager.findSystemFonts()) - known_paths:
        with suppress(OSError, RuntimeError):  # Matplotlib also skips unreadable fonts.
            manager.addfont(path)
    # The Last Resort font has only placeholder glyphs.
    fonts = [font for font in manager.ttflist if "Last Resort" not in font.name]
    return sorted(
        fonts, key=lambda font: (font.style != "normal", font.weight != _REGULAR_WEIGHT, font.name)
    )


def _read_code_points(font_path: str) -> set[int]:
    return set(ft2font.FT2Font(font_path).get_charmap())
