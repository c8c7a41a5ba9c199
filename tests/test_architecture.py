"""Each package is a stage, and imports only from the stages before it."""

import ast
import sys
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from tests.support.paths import REPOSITORY_ROOT

# Results print themselves, so `render`, which receives plain data, comes before them.
STAGES = [
    "seqmm.engine",
    "seqmm.engine.inputs",
    "seqmm.engine.counting",
    "seqmm.engine.compute",
    "seqmm.engine.huggingface",
    "seqmm.io",
    "seqmm.render",
    "seqmm.results",
    "seqmm.models",
    "seqmm",
    "seqmm.cli",
    "seqmm.app",
]
ENGINE_DEPENDENCIES = {"datasets", "evaluate", "numpy", "pyarrow", "scipy", "seqeval"}
MODULE_PATHS = {
    ".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts): path
    for path in sorted(REPOSITORY_ROOT.glob("seqmm/**/*.py"))
}


def get_package(module):
    package, _, _ = module.rpartition(".")
    return package


def list_imports(module):
    """Return the modules that `module` imports, including lazy and type-only imports."""
    tree = ast.parse(MODULE_PATHS[module].read_text(encoding="utf-8"))
    imported_modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported_modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), get_package(module))
            for alias in node.names:
                submodule = f"{source}.{alias.name}"
                imported_modules.append(submodule if submodule in MODULE_PATHS else source)
    return imported_modules


def get_stage_index(module):
    return STAGES.index(get_package(module).removesuffix(".formats"))


@pytest.mark.parametrize("module", sorted(set(MODULE_PATHS) - {"seqmm.__main__"}))
def test_module_imports_only_from_earlier_stages(module):
    for imported in list_imports(module):
        if imported.startswith("seqmm"):
            assert get_stage_index(imported) <= get_stage_index(module), imported
            assert not (imported.startswith("seqmm.cli") and module.startswith("seqmm.app"))
        elif module.startswith("seqmm.engine"):
            top_level_package, _, _ = imported.partition(".")
            assert top_level_package in sys.stdlib_module_names | ENGINE_DEPENDENCIES


def test_imports_have_no_cycle():
    dependencies = {
        module: MODULE_PATHS.keys() & set(list_imports(module)) for module in MODULE_PATHS
    }
    order = list(TopologicalSorter(dependencies).static_order())
    assert order.index("seqmm.engine.counting.matching") < order.index("seqmm.corpus")


def test_module_base_names_are_unique():
    name_counts = Counter(path.stem for path in MODULE_PATHS.values())
    repeated_names = [name for name, count in name_counts.items() if count > 1]
    assert repeated_names == ["__init__"]
