"""Lookup of mentions in texts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seqmm.engine.inputs import text_index


@given(st.text("abé ", max_size=40), st.lists(st.text("abé ", min_size=1, max_size=5), max_size=9))
def test_scan_for_many_mentions_equals_individual_searches(text, mentions):
    row_indices = np.zeros(len(mentions), int)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(text_index, "_MAX_INDIVIDUAL_SEARCHES", 1)
        offsets = text_index.find_mention_offsets([text], row_indices, np.array(mentions, object))

    assert offsets.tolist() == [text.find(mention) for mention in mentions]
