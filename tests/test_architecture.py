"""The core knows no plugin, and the plugins know only the core's public names."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import as_core

ROOT = Path(__file__).resolve().parents[1]
PLUGINS = {path.name for path in (ROOT / "plugins").iterdir() if path.is_dir()}
REFERENCE = re.compile(r"[\w.]+:\w+|as_\w+(\.\w+)+")


def names_used(source):
    """Every dotted name that is imported, reached through an imported module, or named for a lazy import."""
    nodes, aliases = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            aliases |= {alias.asname or alias.name: alias.name for alias in node.names}
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and (
            REFERENCE.fullmatch(str(node.value)) or node.value in PLUGINS
        ):
            yield node.value.replace(":", ".")
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in aliases:
            yield f"{aliases[node.value.id]}.{node.attr}"


def is_private(name):
    package, *path = name.split(".")
    return (
        package == "as_core" and bool(path) and (path[0] not in as_core.__all__ or path[-1].startswith("_"))
    )


def offences(folder, is_wrong):
    paths = [path for path in (ROOT / folder).rglob("*.py*") if path.suffix in (".py", ".pyi")]
    assert paths
    return [(path.name, name) for path in paths for name in names_used(path.read_bytes()) if is_wrong(name)]


def test_the_core_imports_no_plugin():
    assert not offences("as_core", lambda name: name.split(".")[0] in PLUGINS)


def test_the_plugins_use_only_public_names():
    assert not offences("plugins", is_private)


@pytest.mark.parametrize(
    "source",
    [
        "import as_core._run",
        "from as_core import _run",
        "def f():\n from as_core._sweep.plan import Plan",
        "import as_core as core; core._run",
        "from as_core.testing import _bias",
        "resolve('as_core._run:draw_probes')",
    ],
)
def test_the_search_finds_a_private_name(source):
    assert any(map(is_private, names_used(source)))


def modules_after(code):
    script = f"import sys, as_core\n{code}\nprint(*sys.modules)"
    return {
        name.split(".")[0]
        for name in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    }


def test_loading_the_whole_core_loads_no_plugin():
    assert not modules_after("[getattr(as_core, name) for name in as_core.__all__]") & PLUGINS


def test_finding_the_plugins_loads_neither_numpy_nor_numba():
    modules = modules_after("as_core.Registry.discover(third_parties=False)")
    assert "as_builtin" in modules and not modules & {"numpy", "numba"}
