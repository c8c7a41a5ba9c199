"""Runs the CLI as `python -m seqmm`."""

from .cli.main import main

main()
