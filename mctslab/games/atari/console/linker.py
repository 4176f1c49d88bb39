"""Compile LLVM IR to object code, and load object code as a callable function."""

import ctypes
from collections.abc import Callable

import llvmlite.binding as llvm

from mctslab._jit.compilation import get_target_cpu
from mctslab.games.atari.console import ir, transition_cache
from mctslab.games.atari.console.ir import Value

# Numba's calling convention for (reward, done) = step(memory, action).
OUTCOME, MEMORY, ACTION = Value("%outcome"), Value("%memory"), Value("%action")
_HEADER = f"i32 @step(ptr noalias {OUTCOME}, ptr %exception, ptr noalias {MEMORY}, i64 {ACTION})"


class Outcome(ctypes.Structure):
    _fields_ = (("reward", ctypes.c_double), ("done", ctypes.c_bool))


_Step = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.POINTER(Outcome), ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
)


def _create_target_machine() -> llvm.TargetMachine:
    """Return Numba's target, which is the one in the cache key."""
    triple, name, features = get_target_cpu()
    # AArch64 needs four instructions for a far address. There, llvmlite allocates the constant
    # tables near the code, so the small code model is safe.
    code_model = "small" if triple.startswith("aarch64") else "jitdefault"
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=2, codemodel=code_model, jit=True
    )


def compile_step(body: Callable[[], None]) -> bytes:
    """Return the object code of the function `step`, whose body `body` emits."""
    definitions: dict[str, str] = {}
    definitions["step"] = ir.build_function(_HEADER, body, definitions)
    target = _create_target_machine()
    with llvm.create_context() as context:
        source = "\n".join(definitions.values())
        with llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            options = llvm.create_pipeline_tuning_options(speed_level=2)
            options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
            builder = llvm.create_pass_builder(target, options)
            builder.getModulePassManager().run(module, builder)
            return bytes(target.emit_object(module))


class Program:
    """Loaded object code. `address` is valid for the lifetime of this object."""

    def __init__(self, code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("step")
        if binding_address := self._engine.get_global_value_address(transition_cache.SYMBOL):
            binding = transition_cache.create_binding()
            ctypes.memmove(binding_address, binding, len(binding))
        self._function = _Step(self.address)

    def step(self, memory: int, action: int) -> tuple[float, bool]:
        """Run one step, in place, on the `CONSOLE` record at the address `memory`."""
        outcome = Outcome()
        self._function(outcome, None, memory, action)
        return outcome.reward, outcome.done
