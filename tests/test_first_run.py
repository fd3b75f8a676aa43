"""What shortens a first run: fewer wrappers, less machine code, and helpers that fill the cache."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import as_core
from as_core._compile import ahead
from as_core._compile.references import by_reference
from as_core._sweep import layout

BENCHMARK = Path(__file__).resolve().parents[1] / "benchmarks/first_run.py"
[LAY_OUT] = [line for line in ahead.listed() if ":lay_out" in line]


def doubled(x):
    return 2 * x


def own_kernel():
    function = type(doubled)(doubled.__code__, {"__name__": "as_core"})
    return as_core.kernel(function, cache=False)


def test_our_kernels_get_only_the_wrapper_that_the_caller_needs():
    ours, signature = own_kernel(), numba.int64(numba.int64)
    assert numba.njit(lambda: ours(3))() == 6 and not ours.signatures
    [linked] = ours._for_kernels.overloads.values()
    assert not linked.library.get_pointer_to_function(linked.fndesc.llvm_func_name)

    through_pointer = numba.njit(numba.int64(numba.types.FunctionType(signature)))(lambda f: f(4))
    assert through_pointer(ours) == 8 and not ours.signatures
    assert ours(5) == 10 and "@cfunc." not in ours.inspect_llvm(signature.args)


@pytest.mark.parametrize("collecting", [True, False])
def test_a_failed_compilation_leaves_the_garbage_collector_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        with pytest.raises(numba.TypingError):
            own_kernel()(None)
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def test_the_list_has_the_kernels_of_a_typical_run():
    called = subprocess.check_output([sys.executable, BENCHMARK, "--list"], text=True).splitlines()
    remedy = "run: python benchmarks/first_run.py --list > as_core/_compile/ahead.jsonl"
    assert called and set(called) <= set(ahead.listed()), remedy


def test_each_line_gives_back_the_types_that_a_run_compiles_for():
    parsed = [ahead.parsed(line) for line in ahead.listed()]
    assert [ahead.entry(*pair) for pair in parsed] == ahead.listed()
    model = as_core.Model.from_ising(np.zeros(8), np.random.default_rng(0).normal(size=(8, 8)))
    as_core.estimate(model, solver="sampling", i_bound=1, n_abs=4, probes=1, workers=1)
    [(driver, arguments)] = [pair for pair in parsed if pair[0].__name__ == "run_probes"]
    assert tuple(map(by_reference, arguments)) in driver.signatures


@pytest.mark.parametrize(
    ("cores", "workers", "memory", "count"),
    [(8, 1, 8e9, 0), (1, 8, 8e9, 0), (8, 8, 5e8, 0), (2, 2, 8e9, 1), (16, 16, np.inf, 3)],
)
def test_helpers_start_once_and_within_what_the_run_may_use(monkeypatch, cores, workers, memory, count):
    helpers, started = ahead._Helpers(), []
    monkeypatch.setattr(ahead, "cores", lambda: cores)
    monkeypatch.setattr(helpers, "_start", started.append)
    helpers.allow(workers, memory)

    def compiling(kernel, arguments):
        helpers.on_start(
            numba.core.event.Event("numba:compile", None, {"dispatcher": kernel, "args": arguments})
        )

    compiling(layout.lay_out, (numba.float32,))
    assert not started
    for _ in range(2):
        compiling(*ahead.parsed(LAY_OUT))
    assert started == list(range(count))


def test_a_helper_fills_the_cache_and_passes_over_a_stale_line(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    lines = ['["as_core:gone"]', LAY_OUT]
    serve = f"from as_core._compile import ahead; ahead.listed = lambda: {lines}; ahead.serve(0, 1)"
    with subprocess.Popen([sys.executable, "-c", serve], env=environment, stdin=subprocess.PIPE) as helper:
        assert helper.wait() == 0
    use = (
        f"from as_core._compile import ahead; k, a = ahead.parsed({LAY_OUT!r}); k.compile(a); print(k.stats)"
    )
    assert "cache_misses=Counter()" in subprocess.check_output(
        [sys.executable, "-c", use], env=environment, text=True
    )


def test_a_helper_ends_when_its_input_closes(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    helpers = ahead._Helpers()
    helpers.allowed = 1
    helper = helpers._start(0)
    helper.communicate()
    assert helper.returncode == 0 and not list(tmp_path.rglob("run_probes*"))
