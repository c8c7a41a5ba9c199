"""Formatting of results as text, markup and figures."""
