"""A kernel never runs stale code, and a faulty cache costs only time."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import as_core
from as_core._compile import cache
from bench_models import write_uai
from helpers import grid_model

# Every kernel returns the script's argument, each by another route.
ROUTES = """
import enum, json, sys, types
from typing import NamedTuple
import numba, numpy as np
from numba.extending import overload, register_jitable
from as_core import kernel
import colorsys, constants
from constants import IMPORTED, Pair

N = int(sys.argv[1])
ARRAY, NESTED, PAIR, SCALAR = np.full(3, N), (0, (np.full(2, N),)), Pair(0, N), np.int32(N)
RECORDS = np.array([(N,)], [("n", np.int64)])
constants.ATTRIBUTE, constants.inner = N, types.ModuleType("inner")
constants.inner.DEEP = N

callee, foreign, jitable = kernel(lambda: N), numba.njit(lambda: N), register_jitable(lambda: N)

def stub(): ...
overload(stub)(lambda: lambda: N)

def closing_over(value):
    return kernel(lambda: value)

def through(function):
    return kernel(lambda: function())

def holding(module):
    return kernel(lambda: module.ATTRIBUTE)

@kernel
def nested():
    def inner():
        return N
    return inner()

@kernel
def default(n=N):
    return n

@kernel
def recursive(depth):
    return N if depth == 0 else recursive(depth - 1)

@kernel
def aliased():
    module = constants
    return module.ATTRIBUTE

@kernel(error_model="python" if N == 1 else "numpy")
def options(zero=0.0):
    try:
        return min(2, 1 / zero)
    except Exception:
        return 1

routes = {
    "number": kernel(lambda: N),
    "array": kernel(lambda: ARRAY[1]),
    "array in a tuple": kernel(lambda: NESTED[1][0][0]),
    "named tuple": kernel(lambda: PAIR.b),
    "NumPy scalar": kernel(lambda: SCALAR),
    "records": kernel(lambda: RECORDS[0].n),
    "enumeration": kernel(lambda: constants.Choice.ONLY.value),
    "module with a standard name": kernel(lambda: colorsys.IMPORTED),
    "imported": kernel(lambda: IMPORTED),
    "module attribute": kernel(lambda: constants.ATTRIBUTE),
    "attribute of a submodule": kernel(lambda: constants.inner.DEEP),
    "module in a closure": holding(constants),
    "module under another name": aliased,
    "nested function": nested,
    "default": default,
    "callee's default": kernel(lambda: default()),
    "closure": closing_over(N),
    "kernel in a closure": through(callee),
    "njit callee": kernel(lambda: foreign()),
    "jitable callee": kernel(lambda: jitable()),
    "overload": kernel(lambda: stub()),
    "options": options,
    "recursion": kernel(lambda: recursive(2)),
}
print(json.dumps({name: [int(f()), len(f.stats.cache_hits)] for name, f in routes.items()}))
"""
CONSTANTS = """
import enum, sys
from typing import NamedTuple
IMPORTED = int(sys.argv[1])
class Pair(NamedTuple):
    a: int
    b: int
class Choice(enum.Enum):
    ONLY = IMPORTED
"""
SIMPLE = """
import sys, as_core
N = int(sys.argv[1])
{before}
f = as_core.kernel(lambda: N, cache={cache})
g = as_core.kernel(lambda: f() + 10)
print(g(), len(g.stats.cache_hits))
"""


@pytest.fixture
def python(tmp_path):
    """Start a script, with the cache beside it."""

    def start(source, *arguments, wait=True, **environment):
        if not (script := tmp_path / "script.py").exists() or script.read_text() != source:
            script.write_text(source)
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | environment
        command = [sys.executable, "-B", "-W", "error", script, *map(str, arguments)]
        if not wait:
            return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE)
        return subprocess.check_output(command, env=environment, text=True).strip()

    return start


def simple(before="", cache=True):
    return SIMPLE.format(before=before, cache=cache)


def files(folder):
    return sorted(folder.rglob(f"*{cache.SUFFIX}"))


def test_a_kernel_sees_new_values_by_every_route_and_is_reused_for_old_ones(python, tmp_path):
    for name in ("constants.py", "colorsys.py"):
        (tmp_path / name).write_text(CONSTANTS)
    for value, hits in [(1, 0), (2, 0), (1, 1)]:
        found = json.loads(python(ROUTES, value))
        assert found == {route: [value, hits] for route in found}


@pytest.mark.parametrize("cache", [True, False])
def test_a_kernel_reads_through_lazy_imports(python, tmp_path, cache):
    source = (
        "import as_core\nlazy import numpy as np\nlazy from settings import N\n"
        f"print(as_core.kernel(cache={cache})(lambda: np.sqrt(N))())\n"
    )
    for value in (4, 9.0):
        (tmp_path / "settings.py").write_text(f"N = {value}")
        assert float(python(source)) ** 2 == value


def test_closures_cached_by_separate_processes_do_not_collide(python):
    source = (
        "import sys, as_core\n"
        "def make(n):\n    return as_core.kernel(lambda: n)\n"
        "def call(f):\n    return as_core.kernel(lambda: f())\n"
        "made = [make(int(n)) for n in sys.argv[1:]]\n"
        "print(*[f() for f in made], *[call(f)() for f in made])\n"
    )
    assert [python(source, *values) for values in ([1], [2], [1, 2])] == ["1 1", "2 2", "1 2 1 2"]


@pytest.mark.parametrize("decorator", ["as_core.kernel", "numba.njit"])
def test_a_callee_compiled_before_a_change_does_not_spoil_the_cache(python, decorator):
    source = (
        "import sys, numba, as_core\nN = int(sys.argv[1])\n"
        f"f = {decorator}(lambda: N)\nf()\nN = 2\nprint(as_core.kernel(lambda: f())())\n"
    )
    assert [python(source, 1), python(source, 2)] == ["1", "2"]


def test_compilations_that_call_each_other_run_in_the_next_process(python):
    source = (
        "import as_core\n@as_core.kernel\ndef down(depth=2):\n"
        "    return 1 if depth == 0 else down(depth - 1)\nprint(down())\n"
    )
    assert python(source) == python(source) == "1"


def test_cache_false_writes_nothing_even_through_a_caller(python, tmp_path):
    assert python(simple(cache=False), 1) == "11 0" and not files(tmp_path)


def test_numba_s_bounds_checking_is_not_skipped_by_the_cache(python):
    source = (
        "import numpy as np, as_core\ntry:\n    as_core.kernel(lambda x: x[1])(np.ones(2)[:1])\n"
        "except IndexError:\n    print('caught')\n"
    )
    assert [python(source), python(source, NUMBA_BOUNDSCHECK="1")] == ["", "caught"]


def test_a_damaged_file_is_replaced(python, tmp_path):
    python(simple(), 2)
    others = {path: path.read_bytes() for path in files(tmp_path)}
    python(simple(), 1)
    damages = [
        lambda data: data[: len(data) // 2],
        lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
        lambda data: max(others.values(), key=len),  # a sound file, of another compilation
    ]
    for damage in damages:
        for path in set(files(tmp_path)) - set(others):
            path.write_bytes(damage(path.read_bytes()))
        assert python(simple(), 1) == "11 0"
    assert python(simple(), 1) == "11 1"


def test_a_full_disk_revives_no_old_code(python, tmp_path):
    pytest.importorskip("resource")
    source = simple(
        "import resource\nif sys.argv[2:]: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    )
    assert python(source, 1) == "11 0"
    before = files(tmp_path)
    assert python(source, 2, "full") == "12 0" and files(tmp_path) == before
    assert python(source, 2) == "12 0"


def test_no_folder_need_be_writable(python, tmp_path):
    (blocked := tmp_path / "__pycache__").write_text("a file, so not even root can write below it")
    assert python(simple(), 1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "11 0"
    assert not files(tmp_path)


def test_processes_may_write_at_once(python):
    running = [python(simple(), value, wait=False) for value in (1, 1, 2)]
    assert [process.communicate()[0].split()[0] for process in running] == ["11", "11", "12"]
    assert python(simple(), 1) == "11 1"


def test_the_files_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER_BYTES", 250)
    for age, name in enumerate(["new.kernel", "middle.kernel", "old.kernel", "other.pyc"]):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    cache._prune(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["middle.kernel", "new.kernel", "other.pyc"]


def test_a_callee_does_not_take_fastmath_from_its_first_caller():
    is_nan = as_core.kernel(lambda x: x != x, cache=False)
    as_core.kernel(lambda x: is_nan(x), fastmath=True)(1.0)
    assert is_nan(np.nan)


DEBUGGED = """
import sys, numpy as np, as_core
calls = []

@as_core.kernel
def value(level, n_abs, rng):
    calls.append(rng.random())  # Numba could not compile this
    as_core.add_block(np.zeros(8, np.int32), 0, np.ones((1, 8), np.int32), 0, 1)
    return level.q * as_core.vector_exp(0.0)

model, common = as_core.load(sys.argv[1]), {"probes": 3, "seed": 1, "workers": 1}
paper = {"paper": True, "i_bound": 1, "n_abs": 4, **common}
print(as_core.estimate(model, **common).log10_z)
print(as_core.estimate(model, value=value, **paper).log10_z, len(calls))
"""


def test_without_the_jit_a_plugin_runs_as_python_in_a_whole_run(python, tmp_path):
    write_uai(path := tmp_path / "grid.uai", grid_model(4, 4))
    model, common = as_core.load(path), {"probes": 3, "seed": 1, "workers": 1}
    default, paper = (
        as_core.estimate(model, **common, **more) for more in ({}, {"paper": True, "i_bound": 1, "n_abs": 4})
    )
    *found, calls = map(float, python(DEBUGGED, path, NUMBA_DISABLE_JIT="1").split())
    assert found == [default.log10_z, paper.log10_z] and calls > 0


def test_without_the_jit_our_own_kernels_still_compile(python, tmp_path):
    source = "import as_core\nprint(as_core.stream(1, 2).random())"  # it calls Numba's np.empty
    found = python(source, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    assert float(found) == as_core.stream(1, 2).random() and files(tmp_path / "empty")
