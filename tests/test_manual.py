"""The manual's lists are complete."""

import re
from pathlib import Path

import as_core

ROOT = Path(__file__).resolve().parents[1]


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert {name for name in dir(as_core) if name[0] != "_"} <= set(
        re.findall(r"(\w+)(?:`|$)", page, re.MULTILINE)
    )


def test_the_map_of_the_code_has_every_folder():
    page = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    folders = {
        path.parent.name for top in ("as_core", "plugins") for path in (ROOT / top).glob("*/__init__.py")
    }
    assert folders <= set(re.findall(r"^  (\w+)/", page, re.MULTILINE))


def test_every_solver_is_described():
    page = (ROOT / "docs/automatic.md").read_text(encoding="utf-8")
    solvers = [s for s in as_core.registry().all("solver") if not as_core.registry().third_parties(s)]
    assert {solver.name for solver in solvers} <= set(re.findall(r"`([\w-]+)`", page))
