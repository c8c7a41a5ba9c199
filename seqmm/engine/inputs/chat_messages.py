"""Recognition of the chat messages, tool calls and completions that LLM clients return.

Each may be a dict or an object. No client library is imported.
"""

from collections.abc import Mapping, Sequence
from itertools import repeat
from numbers import Real
from typing import Any

from ..exceptions import InvalidLabelError
from ..messages import format_value

_ASSISTANT_ROLES = ("assistant", "model", "ai", "AIMessageChunk")
_CHAT_ROLES = (*_ASSISTANT_ROLES, "user", "human", "system", "developer", "tool")
_MESSAGE_BODY_KEYS = ("content", "parts", "tool_calls", "function_call")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
_TOOL_CALL_TYPES = ("function", "function_call", "tool_call", "tool_use")
_TEXT_BLOCK_TYPES = ("text", "output_text")
_IGNORED_BLOCK_TYPES = ("thinking", "redacted_thinking", "reasoning", "refusal")

# Every message has one of these keys or one of these values of "type".
_MESSAGE_KEYS = frozenset(
    {"role", "parsed", "function", "choices", "message", "output", "generated_text"}
).union(_MESSAGE_BODY_KEYS, _ARGUMENT_KEYS)
_BLOCK_TYPES = _TEXT_BLOCK_TYPES + _IGNORED_BLOCK_TYPES


def is_chat_message(value: Any) -> bool:
    """Return whether `value` is a message, a part of one, or a list that starts with one."""
    if isinstance(value, (list, tuple)):
        if not value:
            return False
        value = value[0]
    return _has_message_key(value) and any(is_match(value) for is_match, _ in _MESSAGE_RULES)


def _has_message_key(value: Any) -> bool:
    """Rule out most rows of spans faster than `_MESSAGE_RULES` does."""
    if value is None or isinstance(value, (str, list, tuple, int, float)):
        return False
    if isinstance(value, (dict, Mapping)):
        has_key = not _MESSAGE_KEYS.isdisjoint(value)
    else:
        has_key = any(map(hasattr, repeat(value), _MESSAGE_KEYS))
    return has_key or _get_string_field(value, "type") in _BLOCK_TYPES


def list_message_parts(message: Any) -> list[Any]:
    """Return the strings, data and nested messages of a value that satisfies `is_chat_message`.

    Raises:
        InvalidLabelError: If a message has no body, or if a completion has several choices.
    """
    if isinstance(message, (list, tuple)):
        return _select_last_turn(message)
    list_parts = next(list_parts for is_match, list_parts in _MESSAGE_RULES if is_match(message))
    return [part for part in list_parts(message) if part is not None]


def _get_message_field(value: object, name: str) -> Any:
    if isinstance(value, (dict, Mapping)):
        return value.get(name)
    return getattr(value, name, None)


def _get_string_field(value: object, name: str) -> str | None:
    field_value = _get_message_field(value, name)
    return field_value if isinstance(field_value, str) else None


def _has_message_field(value: object, name: str) -> bool:
    return name in value if isinstance(value, Mapping) else hasattr(value, name)


def _get_chat_role(value: object) -> str | None:
    """Return the role of a chat message, which LangChain stores as its type, or None."""
    role = _get_string_field(value, "role")
    if role is None and _has_message_field(value, "content"):
        role = _get_string_field(value, "type")
    # A span can have a semantic role, such as "user", but it then has no body.
    has_body = any(_has_message_field(value, key) for key in _MESSAGE_BODY_KEYS)
    if role == "assistant" and not _has_message_field(value, "text"):
        return role
    return role if has_body and role in _CHAT_ROLES else None


def _select_last_turn(messages: Sequence[object]) -> list[Any]:
    """Return the items after the last message that is not the model's, such as the prompt."""
    last_turn: list[object] = []
    for message in messages:
        if _get_chat_role(message) in (None, *_ASSISTANT_ROLES):
            last_turn.append(message)
        else:
            last_turn.clear()
    return last_turn


def _has_parsed_output(value: object) -> bool:
    """Match a structured output, or LangChain's {"raw": ..., "parsed": None} for an invalid one."""
    parsed = _get_message_field(value, "parsed")
    if parsed is None:
        return _has_message_field(value, "parsed") and _has_message_field(value, "raw")
    return not isinstance(parsed, (str, Real))


def _list_parsed_output(value: object) -> list[Any]:
    parsed = _get_message_field(value, "parsed")
    return [_get_message_field(value, "raw") if parsed is None else parsed]


def _has_chat_role(value: object) -> bool:
    return _get_chat_role(value) is not None


def _list_message_body(message: object) -> list[Any]:
    """Return the content and the tool calls. Their empty lists do not mean "no entities"."""
    if not any(_has_message_field(message, key) for key in _MESSAGE_BODY_KEYS):
        raise InvalidLabelError(
            'a chat message must have "parsed", "content" or "tool_calls", got'
            f" {format_value(message)}.",
            code="invalid_chat_message",
            hint="Pass the text of the response, or the arguments of its tool call.",
        )
    parts = [_get_message_field(message, key) for key in _MESSAGE_BODY_KEYS]
    parts.append(_get_message_field(message, "invalid_tool_calls"))  # LangChain
    return [part for part in parts if part]


def _is_tool_call(value: object) -> bool:
    call_type = _get_string_field(value, "type")
    function = _get_message_field(value, "function")
    if function is not None and _has_message_field(function, "arguments"):
        return True
    has_call_type = call_type is None or call_type.removeprefix("invalid_") in _TOOL_CALL_TYPES
    if not has_call_type or not _has_message_field(value, "name"):
        return False
    return any(isinstance(part, (str, Mapping)) for part in _list_tool_arguments(value))


def _list_tool_arguments(call: object) -> list[Any]:
    function = _get_message_field(call, "function") or call
    return [_get_message_field(function, key) for key in _ARGUMENT_KEYS]


def _is_content_block(value: object) -> bool:
    """Match {"type": "text", "text": ...} and blocks of reasoning, but no span of those types."""
    block_type = _get_string_field(value, "type")
    has_text = _get_string_field(value, "text") is not None
    if has_text:
        return block_type in _TEXT_BLOCK_TYPES and not _has_message_field(value, "start")
    return block_type in _IGNORED_BLOCK_TYPES and not _has_message_field(value, "start")


def _list_block_text(block: object) -> list[Any]:
    return [_get_string_field(block, "text")]


def _has_choices(value: object) -> bool:
    choices = _get_message_field(value, "choices")
    return isinstance(choices, list) and any(
        _has_message_field(choice, "finish_reason") or is_chat_message(choice) for choice in choices
    )


def _list_only_choice(completion: object) -> list[Any]:
    choices = _get_message_field(completion, "choices")
    if len(choices) > 1:
        raise InvalidLabelError(
            f'a completion must have one item in "choices", got {len(choices)}.',
            code="multiple_completion_choices",
            hint='Pass the "message" of one choice, or its "content".',
        )
    [choice] = choices
    return [_get_message_field(choice, "message") or _get_string_field(choice, "text")]


def _has_nested_message(value: object) -> bool:
    """Match a choice, Ollama's and the Responses API's results, and a pipeline's generation."""
    return bool(_list_nested_messages(value))


def _list_nested_messages(value: object) -> list[Any]:
    generated_text = _get_message_field(value, "generated_text")
    if generated_text is not None:
        return [generated_text]
    message = _get_message_field(value, "message")
    if _has_chat_role(message):
        return [message]
    output = _get_message_field(value, "output")
    if isinstance(output, list) and any(
        _has_chat_role(item) or _is_tool_call(item) for item in output
    ):
        return [output]
    return []


# Pairs of a predicate and the function that lists the parts. The first match applies.
_MESSAGE_RULES = (
    (_has_parsed_output, _list_parsed_output),
    (_has_chat_role, _list_message_body),
    (_is_tool_call, _list_tool_arguments),
    (_is_content_block, _list_block_text),
    (_has_choices, _list_only_choice),
    (_has_nested_message, _list_nested_messages),
)
