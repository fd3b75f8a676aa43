"""What importing the core and finding the plugins load. The layers are in ``.importlinter``."""

import subprocess
import sys
from pathlib import Path

PLUGINS = {path.name for path in (Path(__file__).resolve().parents[1] / "plugins").iterdir() if path.is_dir()}


def modules_after(code):
    script = f"import sys, as_core\n{code}\nprint(*sys.modules)"
    return {
        name.split(".")[0]
        for name in subprocess.check_output([sys.executable, "-c", script], text=True).split()
    }


def test_loading_the_whole_core_loads_no_plugin():
    assert not modules_after("[getattr(as_core, name) for name in dir(as_core)]") & PLUGINS


def test_finding_the_plugins_loads_neither_numpy_nor_numba():
    modules = modules_after("as_core.Registry.discover(third_parties=False)")
    assert "as_builtin" in modules and not modules & {"numpy", "numba"}
