"""Scores, intervals and diagnostics, computed from counts."""
