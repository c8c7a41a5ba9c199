"""The two roles of an input, which are also the names that messages use for it."""

REFERENCES = "references"
PREDICTIONS = "predictions"
