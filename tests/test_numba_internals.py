"""The private parts of Numba that ``as_core/_compile`` uses. A failure names the one that has changed."""

import ast
import inspect
import itertools
import pkgutil
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler import Flags
from numba.core.targetconfig import TargetConfig
from numba.core.typing.templates import builtin_registry
from numba.extending import intrinsic, overload, overload_method

import as_core._compile
from as_core import kernel
from as_core._compile.kernel import compact_kernel

# Each with the parameters that we pass, or None if it is not called or only its existence matters.
PARTS = {
    "numba._dispatcher:compute_fingerprint": None,
    "numba.core.bytecode:FunctionIdentity._unique_ids": None,
    "numba.core.caching:CompileResultCacheImpl": "py_func",
    "numba.core.caching:CompileResultCacheImpl.locator": None,
    "numba.core.caching:FunctionCache": None,
    "numba.core.caching:InTreeCacheLocator.get_cache_path": "self",
    "numba.core.caching:NullCache.load_overload": "self sig target_context",
    "numba.core.caching:NullCache.save_overload": "self sig cres",
    "numba.core.cgutils:alloca_once_value": None,
    "numba.core.cgutils:alloca_once": "builder ty size name zfill",
    "numba.core.cgutils:for_range": None,
    "numba.core.cgutils:unpack_tuple": None,
    "numba.core.codegen:CPUCodegen.magic_tuple": "self",
    "numba.core.codegen:CPUCodegen._module_pass_manager": "self kwargs",
    "numba.core.codegen:CPUCodegen._pass_builder": "self kwargs",
    "numba.core.codegen:JITCodeLibrary._optimize_final_module": "self",
    "numba.core.codegen:JITCPUCodegen._library_class": "codegen name",
    "numba.core.codegen:JITCodeLibrary._finalize_dynamic_globals": "self",
    "numba.core.codegen:JITCodeLibrary._finalize_final_module": "self",
    "numba.core.codegen:JITCodeLibrary._optimize_functions": "self ll_module",
    "numba.core.codegen:CPUCodeLibrary._get_module_for_linking": "self",
    "numba.core.codegen:CodeLibrary.has_dynamic_globals": None,
    "numba.core.codegen:RuntimeLinker.PREFIX": None,
    "numba.core.compiler:CompileResult._rebuild": None,
    "numba.core.compiler:CompileResult._reduce": "self",
    "numba.core.compiler:CompileResult.lifted": None,
    "numba.core.compiler:Compiler.define_pipelines": "self",
    "numba.core.compiler_machinery:register_pass": "mutates_CFG analysis_only",
    "numba.core.compiler:Flags.values": None,
    "numba.core.compiler_lock:global_compiler_lock": None,
    **{
        f"numba.core.config:{name}": None
        for name in (
            "BOUNDSCHECK",
            "DEBUGINFO_DEFAULT",
            "DISABLE_JIT",
            "LOOP_VECTORIZE",
            "OPT",
            "SLP_VECTORIZE",
        )
    },
    "numba.core.cpu:CPUContext.refresh": "self",
    "numba.core.dispatcher:Dispatcher._insert": None,
    "numba.core.dispatcher:Dispatcher.add_overload": "self cres",
    "numba.core.dispatcher:Dispatcher.compile": "self sig",
    "numba.core.dispatcher:Dispatcher.get_call_template": "self args kws",
    "numba.core.dispatcher:Dispatcher.get_compile_result": "self sig",
    "numba.core.dispatcher:Dispatcher.get_overload": "self sig",
    "numba.core.event:register": "kind listener",
    "numba.core.imputils:impl_ret_borrowed": "ctx builder retty ret",
    **{f"numba.core.ir:{name}": None for name in ("Arg", "Assign", "Del", "Expr", "Var")},
    "numba.core.base:BaseContext.enable_nrt": None,
    "numba.core.datamodel.models:DataModel.contains_nrt_meminfo": "self",
    "numba.core.lowering:Lower.lower_inst": "self inst",
    "numba.core.lowering:Lower.pre_lower": "self",
    "numba.core.registry:CPUDispatcher": "py_func locals targetoptions pipeline_class",
    "numba.core.runtime:rtsys.initialize": "ctx",
    "numba.core.serialize:dumps": "obj",
    "numba.core.sigutils:normalize_signature": "sig",
    "numba.core.typed_passes:NativeLowering.lowering_class": None,
    **{
        f"numba.core.typing.templates:{name}": None
        for name in ("AbstractTemplate", "AttributeTemplate", "builtin_registry", "infer")
    },
    "numba.cpython.hashing": None,
    "numba.extending:_Intrinsic": None,
}


@pytest.mark.parametrize("part", PARTS)
def test_a_private_part_is_as_we_knew_it(part):
    found = pkgutil.resolve_name(part)
    if PARTS[part]:
        assert " ".join(inspect.signature(found).parameters) == PARTS[part]


def test_every_import_from_the_inside_of_numba_is_listed():
    listed = [part.replace(":", ".") for part in PARTS]
    imported = {
        f"{node.module}.{alias.name}"
        for path in Path(as_core._compile.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("numba.core")
        for alias in node.names
    }
    assert imported and not {name for name in imported if not any(part.startswith(name) for part in listed)}


def first(x):
    return x[0]


def llvm_of(function, **options):
    compiled = kernel(function, cache=False, **options)
    compiled.compile(signature := (numba.float64[::1],))
    return compiled.inspect_llvm(signature)


def test_the_option_nrt_turns_off_the_counting_of_references():
    def make(x):
        return np.empty(len(x))

    assert "NRT_MemInfo_alloc" in llvm_of(make, allocates=True)
    with pytest.raises(numba.NumbaError):
        llvm_of(make, allocates=False)


@pytest.mark.parametrize(
    ("option", "wrapper"),
    [("from_python", "@_ZN7cpython"), ("as_argument", "@cfunc.")],
    ids=["no_cpython_wrapper", "no_cfunc_wrapper"],
)
def test_an_option_leaves_out_a_wrapper(option, wrapper):
    assert wrapper in llvm_of(first) and wrapper not in llvm_of(first, **{option: False})


def test_the_pipeline_class_of_a_dispatcher_can_be_replaced():
    compiled = compact_kernel(cache=False)(first)
    assert compiled(np.ones(1)) == 1 and '"tune-cpu"="generic"' in compiled.inspect_llvm(*compiled.signatures)


def test_get_call_template_decides_how_often_a_callee_is_compiled():
    double = kernel(lambda x: 2 * x, cache=False)
    assert kernel(lambda: double(1) + double(2))() == 6 and len(double.signatures) == 1


def test_our_values_of_flags_are_numbas():
    flags = Flags()
    flags.nrt, flags.fastmath = True, {"contract"}
    assert list(flags.values().items()) == list(TargetConfig.values(flags).items())


def test_the_attribute_cache_is_asked_and_told():
    compiled, calls = kernel(first), []

    class Spy:
        def load_overload(self, signature, context):
            calls.append("load")
            context.refresh()

        def save_overload(self, signature, result):
            calls.append("save")

    compiled._cache = Spy()
    assert compiled(np.ones(1)) == 1 and calls == ["load", "save"]


def test_the_attribute_can_compile_is_false_with_a_signature():
    assert numba.njit(first)._can_compile and not numba.njit("f8(f8[:])")(first)._can_compile


def test_unique_ids_go_into_a_symbol(monkeypatch):
    start = next(FunctionIdentity._unique_ids) // 10**6 + 1
    monkeypatch.setattr(FunctionIdentity, "_unique_ids", itertools.count(start * 10**6))
    assert f"v{start}000" in llvm_of(first)


def test_reduce_gives_machine_code_and_bitcode_and_the_engine_lists_its_defined_symbols():
    compiled = kernel(first, cache=False)
    compiled(np.ones(1))
    [result] = compiled.overloads.values()
    _, kind, (_, bitcode) = result._reduce()[0]
    assert kind == "object" and bitcode.startswith(b"BC")
    assert (
        result.fndesc.mangled_name
        in result.codegen._engine._defined_symbols & result.codegen._rtlinker._defined
    )


def test_the_event_numba_compile_stops_our_clock():
    from as_core._basics.clock import compilation

    depths = []

    @intrinsic
    def look(_):
        depths.append(compilation._depth)
        return numba.none(), lambda context, *_: context.get_dummy_value()

    kernel(lambda: look(), cache=False)()
    assert depths and all(depths)
    assert look._defn.__name__ == "look"


def test_templates_keep_their_overload_func_key_and_attr():
    def stub():
        raise NotImplementedError

    def define_stub():
        return lambda: 1

    def define_method(self):
        return lambda self: 1

    overload(stub)(define_stub)
    overload_method(numba.types.Complex, "only_in_this_test")(define_method)
    function, method = builtin_registry.functions[-2:][0], builtin_registry.attributes[-1]
    assert (function._overload_func, function.key) == (define_stub, stub)
    assert (method._overload_func, method._attr) == (define_method, "only_in_this_test")
