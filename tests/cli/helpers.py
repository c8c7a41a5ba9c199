"""Helpers that parse the output of the CLI."""

import json

from tests.support.processes import run_cli


def run_cli_as_json(*arguments):
    """Run a command with --format json, and parse its output."""
    return json.loads(run_cli(*arguments, "--format", "json").stdout)


def collapse_whitespace(text):
    """Remove the column padding and the line wrapping from `text`."""
    return " ".join(text.split())
