"""The `seqmm` command."""
