"""Joining the metric script and the engine into one file."""

import ast
import sys

import click
import pytest
from evaluate.loading import _hash_python_lines

from spaces.bundling import bundle_metric_script
from tests.support.paths import REPOSITORY_ROOT


def bundle_sources(root, **sources):
    """Bundle a script that computes `y = x + 1`, with `x` imported from the module `a`."""
    (root / "seqmm").mkdir(exist_ok=True)
    for name, source in sources.items():
        (root / "seqmm" / f"{name}.py").write_text(source)
    (root / "seq_micro_macro.py").write_text("from seqmm.a import (\n    x,\n)\ny = x + 1\n")
    return bundle_metric_script(root)


def test_bundle_orders_modules_by_their_imports(tmp_path):
    bundle = bundle_sources(
        tmp_path, a="import math\nfrom .b import w\nx = w * 2", b="import math\nw = math.isqrt(9)"
    )
    namespace = {}
    exec(bundle, namespace)
    assert namespace["y"] == 7


@pytest.mark.parametrize(
    ("first_source", "second_source", "message"),
    [
        ("from .b import x\n_n = 1", "x = 1\ndef _n(): ...", r"_n \(seqmm/b.py and seqmm/a.py"),
        ("from .b import x\nfrom itertools import count", "x = count = 1", "itertools.count"),
        ("from .b import x\ndef f(): return len([])", "x = len = 1", "len .* built-ins"),
        ("from .b import x\n[w := 1 for _ in 'a']", "x = w = 1", r"w \(seqmm/b.py and seqmm/a.py"),
        ("from .b import w as x", "w = 1", "seqmm/a.py, line 1"),
        ("from . import b", "", "cannot be bundled"),
        ("x = 1\ndef f():\n    from .b import w", "w = 1", "line 3"),
    ],
)
def test_bundle_raises_on_a_name_clash_or_an_unsupported_import(
    tmp_path, first_source, second_source, message
):
    with pytest.raises(click.ClickException, match=message):
        bundle_sources(tmp_path, a=first_source, b=second_source)


def test_loader_cache_key_changes_with_text_after_a_hash_sign(tmp_path):
    first_bundle = bundle_sources(tmp_path, a='x = "#a"')
    second_bundle = bundle_sources(tmp_path, a='x = "#b"')
    first_key = _hash_python_lines(first_bundle.splitlines())
    second_key = _hash_python_lines(second_bundle.splitlines())
    assert first_key != second_key


@pytest.mark.parametrize(
    "comprehension",
    ["[item for item in 'a']", "{item for item in 'a'}", "{item: 1 for item in 'a'}"],
)
def test_comprehension_variables_do_not_clash(tmp_path, comprehension):
    bundle = bundle_sources(
        tmp_path, a=f"from .b import item\nvalues = {comprehension}\nx = item", b="item = 1"
    )
    namespace = {}
    exec(bundle, namespace)
    assert namespace["y"] == 2


def test_bundle_names_the_required_python_version_first(monkeypatch):
    tree = ast.parse(bundle_metric_script(REPOSITORY_ROOT), feature_version=(3, 10))
    code = compile(tree, "seq_micro_macro.py", "exec")
    namespace = {}
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 10, 13))
        with pytest.raises(ImportError, match=r"requires Python 3\.11 or newer, got 3\.10"):
            exec(code, namespace)
    assert [name for name in namespace if not name.startswith("__")] == ["sys"]
