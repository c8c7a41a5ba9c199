"""The text format of a signature, which records the version and the settings of a result."""

import hashlib
from collections.abc import Mapping

from .version import VERSION

_MAX_SIGNATURE_VALUE_LENGTH = 60
_SIGNATURE_DIGEST_LENGTH = 8


def join_signature_fields(settings: Mapping[str, object]) -> str:
    """Format the version and `settings` as `name:value` fields separated by `|`."""
    signature_fields = [f"seq_micro_macro:{VERSION}"]
    for name, value in settings.items():
        signature_fields.append(f"{name}:{_format_signature_value(value)}")
    return "|".join(signature_fields)


def _format_signature_value(value: object) -> str:
    """Format one setting. A long list is abbreviated to its length and a hash."""
    if isinstance(value, bool):
        return "yes"  # A signature lists a Boolean option only if it is enabled.
    if isinstance(value, dict):
        value = tuple(f"{key}={name}" for key, name in value.items())
    if not isinstance(value, tuple):
        return str(value).removesuffix(".0")
    text = ",".join(map(str, value))
    if len(text) <= _MAX_SIGNATURE_VALUE_LENGTH:
        return text
    digest = hashlib.sha256(repr(value).encode()).hexdigest()
    return f"{len(value)}#{digest[:_SIGNATURE_DIGEST_LENGTH]}"
