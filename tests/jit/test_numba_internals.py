"""The internals of Numba that mctslab/_jit/ relies on. This module does not import mctslab."""

import inspect
import pkgutil

import numba
import pytest

FAILURE_MESSAGE = (
    f"changed in Numba {numba.__version__}: update mctslab/_jit/, or install an earlier Numba"
)


@pytest.mark.parametrize(
    "name",
    [
        "serialize:dumps",
        "serialize:pickle",
        "caching:NullCache.load_overload",
        "caching:NullCache.save_overload",
        "compiler:CompileResult._rebuild",
        "compiler:CompileResult._reduce",
        "compiler:Flags.boundscheck",
        "targetconfig:ConfigStack.top_or_none",
        "registry:cpu_target.target_context.refresh",
        "codegen:JITCPUCodegen.magic_tuple",
        "codegen:JITCodeLibrary.has_dynamic_globals",
        "codegen:JITCodeLibrary.get_pointer_to_function",
        "callconv:CPUCallConv.call_function",
        "callconv:CPUCallConv.get_function_type",
        "callconv:CPUCallConv.return_exc",
        "callconv:CPUCallConv.return_status_propagate",
        "pythonapi:PythonAPI.call_function_objargs",
        "pythonapi:PythonAPI.gil_ensure",
        "typing.templates:infer_getattr",
        "typing.templates:make_overload_method_template",
        "typing.templates:_OverloadMethodTemplate._resolve",
        "options:DefaultOptions._nrt",
    ],
)
def test_a_private_name_exists(name):
    try:
        pkgutil.resolve_name(f"numba.core.{name}")
    except ImportError, AttributeError:
        pytest.fail(f"numba.core.{name}: {FAILURE_MESSAGE}")


@pytest.mark.parametrize("name", ["_cache", "_can_compile", "targetoptions", "locals"])
def test_a_dispatcher_has_its_private_members(name):
    assert hasattr(numba.njit(lambda: 0), name), f"Dispatcher.{name}: {FAILURE_MESSAGE}"


def test_flags_is_the_penultimate_parameter_of_a_compiler():
    compiler = pkgutil.resolve_name("numba.core.compiler:Compiler")
    assert list(inspect.signature(compiler).parameters)[-2] == "flags", FAILURE_MESSAGE


def test_compile_returns_the_machine_code_as_a_callable():
    entry = numba.njit(lambda number: number + 1).compile((numba.int64,))
    assert callable(entry) and entry(1) == 2, FAILURE_MESSAGE
