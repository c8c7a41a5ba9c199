"""Reads the codes of the warnings that `pytest.warns` recorded."""

import seqmm


def list_warning_codes(caught_warnings):
    """Return the code of each `ScoreWarning`, ignoring the warnings of other libraries."""
    messages = [warning.message for warning in caught_warnings]
    return [message.code for message in messages if isinstance(message, seqmm.ScoreWarning)]
