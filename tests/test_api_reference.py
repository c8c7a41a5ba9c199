"""Checks that docs/api.md lists every public name with its current signature."""

import dataclasses
import inspect
import re
from typing import is_typeddict

import pytest

import seqmm
import seqmm.metrics
from seq_micro_macro import SeqMicroMacro
from seqmm.reading import read_references
from tests.support.paths import REPOSITORY_ROOT

TABLE_ROW_PATTERN = re.compile(r"(?m)^\| `([\w.]+)(\(.*?\))?` \|(.*)\|$")


def format_signature(value):
    """Return the signature without annotations and `self`, or "" if users do not call `value`."""
    if not callable(value) or dataclasses.is_dataclass(value) or is_typeddict(value):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("'", '"')


def collect_member_signatures(public_class, prefix):
    """Return the signature of each public method, property and field that the project defines."""
    signatures = {}
    for base_class in public_class.__mro__:
        if base_class.__module__.partition(".")[0] in ("seqmm", "seq_micro_macro"):
            for name in vars(base_class):
                if not name.startswith("_"):
                    signatures[f"{prefix}.{name}"] = format_signature(getattr(public_class, name))
    if dataclasses.is_dataclass(public_class):
        for field in dataclasses.fields(public_class):
            if not field.name.startswith("_"):
                signatures[f"{prefix}.{field.name}"] = ""
    return signatures


def collect_public_signatures():
    """Return the signature of each public name, by the name under which the page lists it."""
    signatures = {
        "seqmm.reading.read_references": format_signature(read_references),
        "SeqMicroMacro": format_signature(SeqMicroMacro),
        "Corpus.columns": "",  # The constructor sets this attribute, so the class lacks it.
        **collect_member_signatures(SeqMicroMacro, "metric"),
    }
    for module in (seqmm, seqmm.metrics):
        for name in module.__all__:
            value = getattr(module, name)
            signatures[f"{module.__name__}.{name}"] = format_signature(value)
            if inspect.isclass(value):
                signatures |= collect_member_signatures(value, name)
    return signatures


@pytest.fixture(scope="module")
def documented_rows():
    """The name, the signature and the description in each table row of the page."""
    page_text = (REPOSITORY_ROOT / "docs/api.md").read_text(encoding="utf-8")
    return TABLE_ROW_PATTERN.findall(page_text)


def test_api_reference_lists_each_public_name_once(documented_rows):
    documented_names = [name for name, _, _ in documented_rows]
    assert sorted(documented_names) == sorted(collect_public_signatures())


def test_api_reference_has_the_current_signatures(documented_rows):
    documented_signatures = {name: signature for name, signature, _ in documented_rows}
    assert documented_signatures == collect_public_signatures()


def test_api_reference_describes_each_name(documented_rows):
    assert [name for name, _, description in documented_rows if not description.strip()] == []
