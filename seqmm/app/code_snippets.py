"""Formats the Python code that reproduces a result, for users to copy."""

from dataclasses import dataclass

_MAX_LINE_LENGTH = 80


@dataclass(frozen=True, repr=False)
class Variable:
    """An argument of `format_call` that is written as a name, without quotes."""

    name: str

    def __repr__(self) -> str:
        return self.name


def format_call(function_name: str, *args: object, **kwargs: object) -> str:
    """Format a function call, omitting keyword arguments that are None."""
    arguments = [repr(value) for value in args]
    arguments += [f"{name}={value!r}" for name, value in kwargs.items() if value is not None]
    single_line = f"{function_name}({', '.join(arguments)})"
    if len(single_line) <= _MAX_LINE_LENGTH:
        return single_line
    argument_lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"{function_name}(\n{argument_lines})"
