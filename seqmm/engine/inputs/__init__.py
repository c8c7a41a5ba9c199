"""Conversion of users' tags and spans to flat arrays of codes."""
