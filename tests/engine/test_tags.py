"""Parsing a tag into its prefix and its entity type."""

from hypothesis import given
from hypothesis import strategies as st

from seqmm.engine.tags import Tag, parse_tag


@given(
    prefix=st.sampled_from("BIESLUMWbies"),
    separator=st.sampled_from("-_"),
    entity_type=st.text(min_size=1),
)
def test_parse_tag_preserves_any_entity_type(prefix, separator, entity_type):
    expected_tag = Tag(prefix.upper(), entity_type)

    assert parse_tag(prefix + separator + entity_type) == expected_tag
    assert parse_tag(entity_type + separator + prefix, suffix=True) == expected_tag
