"""The result classes."""
