"""Matching of tokens and spans, and the counts of their outcomes."""
