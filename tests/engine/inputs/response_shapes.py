"""Model-labelled responses for one text, grouped by how they are scored."""

import json
from types import SimpleNamespace

TEXT = "Tolv left Zib for Varn."
REFERENCES = [(0, 4, "PER"), (10, 13, "LOC"), (18, 22, "LOC")]
PAIRS = [("Tolv", "PER"), ("Zib", "LOC"), ("Varn", "LOC")]
MENTIONS = [{"text": text, "type": span_type} for text, span_type in PAIRS]

JSON_LIST = json.dumps(MENTIONS)
JSON_OBJECT = json.dumps({"entities": MENTIONS})
JSON_LINES = "\n".join(map(json.dumps, MENTIONS))
PERSON_LIST = json.dumps(MENTIONS[:1])
LOCATION_LIST = json.dumps(MENTIONS[1:])
XML_MARKUP = "<PER>Tolv</PER> left <LOC>Zib</LOC> for <LOC>Varn</LOC>."
LINK_MARKUP = "[Tolv](PER) left [Zib](LOC) for [Varn](LOC)."


def format_items(text_key, type_key, **extra_fields):
    return json.dumps([{text_key: text, type_key: label, **extra_fields} for text, label in PAIRS])


def format_markup(template):
    """Mark each mention of `TEXT` with `template`, which has the fields {text} and {type}."""
    person, origin, destination = (template.format(**mention) for mention in MENTIONS)
    return f"{person} left {origin} for {destination}."


def build_message(content=None, **fields):
    return {"role": "assistant", "content": content, **fields}


def build_tool_call(arguments):
    return {"id": "c", "type": "function", "function": {"name": "f", "arguments": arguments}}


def build_completion(message):
    return {"id": "x", "choices": [{"index": 0, "finish_reason": "stop", "message": message}]}


def convert_to_objects(value):
    """Replace each dict with an object, as the clients' Pydantic models are."""
    if isinstance(value, list):
        return [convert_to_objects(item) for item in value]
    if isinstance(value, dict):
        return SimpleNamespace(**{key: convert_to_objects(item) for key, item in value.items()})
    return value


TEXT_BLOCK = {"type": "text", "text": JSON_LIST}
TOOL_USE_BLOCK = {"type": "tool_use", "id": "t", "name": "f", "input": {"entities": MENTIONS}}
PARALLEL_CALLS = [build_tool_call(json.dumps(mention)) for mention in MENTIONS]
COMPLETION = build_completion(build_message(JSON_LIST, annotations=[], tool_calls=[]))

# These have an F1 of 1, and no warning.
CORRECT_SHAPES = {
    "list": JSON_LIST,
    "indented": json.dumps(MENTIONS, indent=2),
    "byte_order_mark": f"\ufeff{JSON_LIST}",
    "fenced": f"```json\n{JSON_LIST}\n```",
    "unclosed_fence": f"```json\n{JSON_LIST}",
    "prose_around": f"Sure! Here's the list: {JSON_LIST}\nIt has [3] items (I think).",
    "python_repr": repr(MENTIONS),
    "python_tuples": repr(PAIRS),
    "python_assignment": f"entities = {PAIRS!r}  # it's complete",
    "python_call": f"extract(entities={JSON_LIST})",
    "trailing_comma": JSON_LIST[:-1] + ",]",
    "pairs_with_explanations": json.dumps([[*pair, "a name"] for pair in PAIRS]),
    "offset_triples": json.dumps(REFERENCES),
    "offsets_only": json.dumps([{"span": [a, b], "label": label} for a, b, label in REFERENCES]),
    "miscounted_offsets": format_items("text", "type", start=1, end=2),
    "miscounted_unknown_offsets": format_items("text", "type", indices=[1, 2]),
    "capitalized_keys": format_items("Entity", "Type"),
    "camel_case_keys": format_items("entityName", "entityType"),
    "extra_fields": format_items("name", "category", confidence=0.9, reason="See [1]."),
    "semantic_role": format_items("text", "type", role="user"),
    "langextract_keys": format_items("extraction_text", "extraction_class"),
    "lists_of_one_type": json.dumps([{"entity": text, "types": [label]} for text, label in PAIRS]),
    "named_list": JSON_OBJECT,
    "named_list_with_unquoted_key": f"{{entities: {JSON_LIST}}}",
    "named_list_after_reasoning": json.dumps({"reasoning": ["a", "b"], "entities": MENTIONS}),
    "named_list_beside_empty_one": json.dumps({"spans": [], "entities": MENTIONS}),
    "unnamed_list": json.dumps({"names": MENTIONS, "count": 3}),
    "nested_list_beside_empty_one": json.dumps({"errors": [], "data": {"names": MENTIONS}}),
    "schema_echo": json.dumps({"type": "object", "properties": {"entities": MENTIONS}}),
    "list_for_each_sentence": json.dumps([{"entities": MENTIONS[:1]}, {"entities": MENTIONS[1:]}]),
    "parallel_lists": '{"text": ["Tolv", "Zib", "Varn"], "type": ["PER", "LOC", "LOC"]}',
    "by_type": '{"PER": ["Tolv"], "LOC": ["Zib", "Varn"], "ORG": []}',
    "by_type_with_strings": '{"PER": "Tolv", "LOC": ["Zib", "Varn"], "ORG": "", "MISC": null}',
    "by_type_with_metadata": '{"PER": ["Tolv"], "LOC": ["Zib", "Varn"], "reasoning": "Names."}',
    "by_type_in_list": '[{"PER": ["Tolv"]}, {"LOC": ["Zib", "Varn"]}]',
    "by_mention": json.dumps(dict(PAIRS)),
    "by_mention_in_wrapper": json.dumps({"result": dict(PAIRS)}),
    "json_lines": JSON_LINES,
    "json_lines_with_commas": JSON_LINES.replace("\n", ",\n"),
    "json_lines_in_bullets": "\n".join(f"- {json.dumps(mention)}" for mention in MENTIONS),
    "json_lines_by_mention": '{"Tolv": "PER"}\n{"Zib": "LOC"}\n{"Varn": "LOC"}',
    "repeated_list": f"{JSON_LIST}\nFinal answer: {json.dumps(MENTIONS[::-1])}",
    "empty_list_before": f"If there are none, I return [].\n{JSON_LIST}",
    "think_block": f'<think>Is it {PERSON_LIST} or [["</think>{JSON_LIST}',
    "unopened_think_block": f"Maybe {PERSON_LIST}.</think>{JSON_LIST}",
    "reasoning_after_answer": f"<answer>{JSON_LIST}</answer><reasoning>Not [].</reasoning>",
    "truncated_reasoning_after_answer": f"{JSON_LIST}\n<explanation>Tolv is not {PERSON_LIST[:9]}",
    "nested_reasoning": f"<thinking><reflection>a</reflection>{PERSON_LIST}</thinking>{JSON_LIST}",
    "bracketed_think_block": f"[THINK]{PERSON_LIST}[/THINK]{JSON_LIST}",
    "harmony_channels": f"<|channel|>analysis<|message|>[]<|channel|>final<|message|>{JSON_LIST}",
    "json_element": f"<json>{JSON_LIST}</json>",
    "unknown_wrapper_element": f"<ner_output>\n```json\n{JSON_LIST}\n```\n</ner_output>",
    "special_tokens": f"<s>{JSON_LIST}</s><|im_end|>",
    "list_and_equal_markup": f"{XML_MARKUP}\n{JSON_LIST}",
    "tool_call_element": f'<tool_call>{{"name": "f", "arguments": {JSON_OBJECT}}}</tool_call>',
    "tool_call_with_string_arguments": json.dumps({"name": "f", "arguments": JSON_OBJECT}),
    "tool_call_with_parameters": json.dumps({"name": "f", "parameters": dict(PAIRS)}),
    "tool_call_list": "[TOOL_CALLS]" + json.dumps([{"name": "f", "args": m} for m in MENTIONS]),
    "serialized_completion": json.dumps(COMPLETION),
    "xml": XML_MARKUP,
    "xml_fenced": f"```xml\n{XML_MARKUP}\n```",
    "xml_after_reasoning": f"<reasoning>Three names.</reasoning>{XML_MARKUP}",
    "xml_in_known_wrapper": f"Here it is: <Output>{XML_MARKUP}</Output>",
    "xml_in_unknown_wrapper": f"<tagged_sentence>{XML_MARKUP}</tagged_sentence>",
    "xml_in_upper_case_wrapper": f"<TEXT>{XML_MARKUP}</TEXT>",
    "xml_with_formatting": f"<p><b>Result</b><br/>{XML_MARKUP}</p></s>",
    "xml_with_type_attribute": format_markup('<entity id="1" type="{type}">{text}</entity>'),
    "xml_with_class_attribute": format_markup("<span class='{type}'>{text}</span>"),
    "xml_with_other_attribute": format_markup('<{type} id="1">{text}</{type}>'),
    "muc_markup": format_markup("<ENAMEX TYPE={type}>{text}</ENAMEX>"),
    "links": LINK_MARKUP,
    "links_and_url": f"{LINK_MARKUP} See [the guide](https://example.org) and [1].",
    "message": build_message(JSON_LIST, annotations=[], tool_calls=[], refusal=None),
    "message_with_markup": build_message(XML_MARKUP),
    "message_with_reasoning_field": build_message(JSON_LIST, reasoning_content=PERSON_LIST),
    "message_with_parsed_output": build_message("ignored", parsed={"entities": MENTIONS}),
    "message_with_tool_call": build_message("Calling.", tool_calls=[build_tool_call(JSON_OBJECT)]),
    "message_with_parallel_calls": build_message(tool_calls=PARALLEL_CALLS),
    "message_with_function_call": build_message(
        function_call={"name": "f", "arguments": JSON_OBJECT}
    ),
    "message_with_blocks": build_message([{"type": "thinking", "thinking": "[]"}, TEXT_BLOCK]),
    "message_with_tool_use": build_message([{"type": "text", "text": "OK."}, TOOL_USE_BLOCK]),
    "content_blocks": [TEXT_BLOCK],
    "tool_calls": PARALLEL_CALLS,
    "tool_call_objects": convert_to_objects(PARALLEL_CALLS),
    "completion": COMPLETION,
    "completion_object": convert_to_objects(COMPLETION),
    "text_completion": {"choices": [{"text": JSON_LIST, "finish_reason": "stop"}]},
    "responses_api": {"output": [{"type": "reasoning", "summary": []}, build_message(JSON_LIST)]},
    "ollama": {"model": "m", "message": build_message(JSON_LIST), "done": True},
    "langchain_message": SimpleNamespace(type="ai", content=JSON_LIST, text=JSON_LIST),
    "langchain_raw_output": {"raw": {"type": "ai", "content": JSON_LIST}, "parsed": None},
    "conversation": [build_message(PERSON_LIST), {"role": "user", "content": "[]"}, COMPLETION],
    "pipeline_output": [{"generated_text": JSON_LIST}],
}

# These have no spans, and no warning.
EMPTY_SHAPES = {
    "empty_list": "[]",
    "empty_object": "{}",
    "fenced": "I found no entities.\n```json\n[]\n```",
    "after_a_colon": "Entities: []",
    "named_list": '{"text": "Tolv", "entities": []}',
    "null_list": '{"entities": null}',
    "container_beside_metadata": '{"results": [], "document": "a"}',
    "by_type": '{"PER": [], "LOC": [], "count": 0}',
    "line_for_each_type": "PER: []\nLOC: []",
    "after_reasoning": "<reasoning>No names.</reasoning><answer>[]</answer>",
    "in_unknown_element": "<ner_output>[]</ner_output>",
    "beside_a_note": "<note>No names.</note>[]",
    "tool_call": '<tool_call>{"name": "f", "arguments": {"entities": []}}</tool_call>',
    "repeated_text": TEXT,
    "repeated_text_in_wrapper": f"<think>None.</think>\n<answer>{TEXT}</answer>",
    "message": build_message("[]", tool_calls=[]),
    "message_with_repeated_text": build_message(TEXT),
    "message_with_empty_parsed_output": build_message("[]", parsed=[]),
}

# These count in "unpredicted", with the warning "unparsed_prediction".
UNPARSED_SHAPES = {
    "blank": " ",
    "prose": "Tolv is a person, and Zib and Varn are places.",
    "null": "null",
    "bullets": "- Tolv (PER)\n- Zib (LOC)",
    "table": "| Tolv | PER |\n| Zib | LOC |",
    "checkboxes": "- [x] Tolv\n- [ ] Zib",
    "yaml_with_empty_list": "PER:\n  - Tolv\nORG: []",
    "entries_with_empty_list": "PER: Tolv\nLOC: Zib, Varn\nORG: []",
    "bold_entries_with_empty_list": "**PER**: Tolv, **ORG**: []",
    "unquoted_lists_with_empty_list": "PER: [Tolv]\nORG: []",
    "quoted_lists_with_empty_list": 'PER: ["Tolv"]\nORG: []',
    "unquoted_keys": '[{text: "Tolv", type: "PER"}]',
    "typographic_quotes": PERSON_LIST.replace('"', "\u201d"),
    "comment_in_list": f"[ // people\n{JSON_LINES}",
    "ellipsis": JSON_LIST[:-1] + ", ...]",
    "sets": '[{"Tolv", "PER"}, {"Zib", "LOC"}]',
    "bare_tuples": '("Tolv", "PER")\n("Zib", "LOC")',
    "truncated": JSON_LIST[:-9],
    "truncated_between_items": JSON_LIST[:-1],
    "truncated_after_a_list": f"{PERSON_LIST}\n{LOCATION_LIST[:-9]}",
    "truncated_json_lines": JSON_LINES[:-5],
    "truncated_at_a_brace": f"{JSON_LINES}\n{{",
    "truncated_reasoning": f"<think>{JSON_LIST}",
    "truncated_channel": f"<|channel|>analysis<|message|>{JSON_LIST}",
    "repeated_type_key": '{"LOC": ["Zib"], "LOC": ["Varn"]}',
    "repeated_field": "{'text': 'Tolv', 'type': 'PER', 'text': 'Zib', 'type': 'LOC'}",
    "unused_literal": f'{PERSON_LIST}\nPlaces: ["Zib", "Varn"]',
    "serialized_twice": json.dumps(JSON_LIST),
    "list_serialized_twice": json.dumps({"names": JSON_LIST}),
    "names_only": '["Tolv", "Zib"]',
    "separate_lists": '{"entities": ["Tolv", "Zib"], "types": ["PER", "LOC"]}',
    "names_in_container": '{"results": ["Tolv", "Zib"]}',
    "mentions_in_groups": '[{"type": "LOC", "mentions": ["Zib", "Varn"]}]',
    "lists_of_texts": '[{"type": "LOC", "text": ["Zib", "Varn"]}]',
    "objects_by_mention": '{"Tolv": {"type": "PER"}}',
    "objects_by_type": '{"PER": [{"text": "Tolv"}], "LOC": []}',
    "offsets_by_type": '{"PER": [[0, 4]], "LOC": []}',
    "string_beside_empty_list": '{"PER": "Tolv", "ORG": []}',
    "strings_beside_spans": json.dumps({"PER": ["Tolv"], "LOC": MENTIONS[1:]}),
    "two_lists_in_object": json.dumps({"people": MENTIONS[:1], "places": MENTIONS[1:]}),
    "two_named_lists": json.dumps({"entities": MENTIONS[:1], "mentions": MENTIONS[1:]}),
    "type_first_triples": '[["PER", 0, 4], ["LOC", 10, 13]]',
    "tokens_and_tags": '{"tokens": ["Tolv", "Zib"], "tags": ["B-PER", "B-LOC"]}',
    "tags_by_token": '{"Tolv": "B-PER", "left": "O"}',
    "error_object": '{"error": "Rate limit exceeded"}',
    "message_object": '{"status": "ok", "result": "none"}',
    "xml_records": "<entity><text>Tolv</text><type>PER</type></entity>",
    "xml_without_types": "<entity>Tolv</entity> left <entity>Zib</entity>",
    "xml_empty_elements": '<entities><entity text="Tolv" type="PER"/></entities>',
    "xml_with_lists": '<PER>["Tolv"]</PER><ORG>[]</ORG>',
    "bold_names": "<b>Tolv</b> left <b>Zib</b>",
    "refusal": build_message(refusal="I cannot.", annotations=[], tool_calls=[]),
    "message_with_prose": build_message("Tolv, Zib and Varn.", tool_calls=[]),
    "message_with_truncated_call": build_message(
        tool_calls=[PARALLEL_CALLS[0], build_tool_call('{"text": "Zi')]
    ),
    "prompt_only": [{"role": "user", "content": JSON_LIST}],
}

# These have the warning "ambiguous_response". The values are a response, and its numbers of true
# and false positives.
AMBIGUOUS_SHAPES = {
    "draft_then_answer": (f"Draft: {PERSON_LIST}\nFinal: {JSON_LIST}", 3, 0),
    "format_example_then_answer": (f'Like {{"text": "Ada", "type": "PER"}}: {JSON_LIST}', 3, 0),
    "list_for_each_type": (f"People: {PERSON_LIST}\nPlaces: {LOCATION_LIST}", 2, 0),
    "object_for_each_type": ('{"PER": ["Tolv"]}\n{"LOC": ["Zib", "Varn"]}', 2, 0),
    "empty_list_after": (f"{JSON_LIST}\nOn reflection: []", 3, 0),
    "list_and_other_markup": (f"{XML_MARKUP}\n{PERSON_LIST}", 1, 0),
    "item_without_type": (json.dumps([MENTIONS[0], {"text": "Zib"}]), 1, 1),
    "item_with_two_types": (json.dumps([MENTIONS[0], {"text": "Zib", "types": ["A", "B"]}]), 1, 1),
    "nested_spans": (json.dumps([MENTIONS[0] | {"children": MENTIONS[1:]}]), 1, 0),
    "types_before_texts": ('[{"PER": "Tolv"}, {"LOC": "Zib"}, {"LOC": "Varn"}]', 3, 0),
    "slots": ('{"PER": "Tolv", "LOC": "Rome"}', 1, 1),
    "type_first_pairs": (repr([pair[::-1] for pair in PAIRS]), 3, 0),
    "type_lists_by_mention": ('{"Tolv": ["PER"], "Zib": ["LOC"]}', 2, 0),
    "type_first_links": ("[PER](Tolv) left [LOC](Zib)", 2, 0),
    "truncated_xml": (XML_MARKUP[:-9], 2, 0),
    "xml_truncated_in_a_tag": ("<PER>Tolv</PER> left <LO", 1, 0),
    "mismatched_xml": ("<PER>Tolv</PER> left <LOC>Zib</ORG>", 1, 0),
    "xml_and_links": ("<PER>Tolv</PER> left [Zib](LOC)", 1, 0),
    "xml_and_empty_list": (f"{XML_MARKUP} []", 3, 0),
    "truncated_link": (LINK_MARKUP[:-3], 2, 0),
    "nested_links": ("[Tolv left [Zib](LOC)](ORG)", 1, 0),
    "calls_with_lists": (
        build_message(tool_calls=[build_tool_call(PERSON_LIST), build_tool_call(LOCATION_LIST)]),
        2,
        0,
    ),
}
