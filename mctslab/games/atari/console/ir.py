"""An embedded DSL that emits LLVM IR from Python expressions.

The emulator's functions do not compute results: they emit the code that will. An `Int` is a Python
int if it is a compile-time constant, and a `Value` if it is known only at run time. The same
expression handles both, so one definition gives a generic interpreter and a specialised
translation.
"""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Int = Any  # int or Value. As a union, it would need narrowing wherever a constant is folded

UNLIKELY, LIKELY = 0.0005, 0.9995


class FunctionBuilder:
    """The IR emitted so far for one function."""

    def __init__(self, module: dict[str, str]) -> None:
        self.module = module  # every definition, by name
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.label_counter = itertools.count()


_current_builder: contextvars.ContextVar[FunctionBuilder] = contextvars.ContextVar("function")


def _make_operator(instruction: str, swapped: bool = False) -> Callable[[Value, Int], Value]:
    def emit_operation(self: Value, other: Int) -> Value:
        left, right = (other, self) if swapped else (self, other)
        result = emit_value(f"{instruction} i64 {to_operand(left)}, {to_operand(right)}")
        return emit_value(f"zext i1 {result} to i64") if "icmp" in instruction else result

    return emit_operation


class Value:
    """A signed 64-bit integer. Comparisons give 0 or 1; `//` and `%` are for non-negatives."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError(f"{self.name} is known only at run time: use if_then() or select()")

    def __invert__(self) -> Value:
        return self ^ -1

    __add__ = __radd__ = _make_operator("add")
    __mul__ = __rmul__ = _make_operator("mul")
    __and__ = __rand__ = _make_operator("and")
    __or__ = __ror__ = _make_operator("or")
    __xor__ = __rxor__ = _make_operator("xor")
    __sub__, __rsub__ = _make_operator("sub"), _make_operator("sub", swapped=True)
    __lshift__, __rlshift__ = _make_operator("shl"), _make_operator("shl", swapped=True)
    __rshift__, __rrshift__ = _make_operator("ashr"), _make_operator("ashr", swapped=True)
    __floordiv__, __mod__ = _make_operator("udiv"), _make_operator("urem")
    __lt__, __le__ = _make_operator("icmp slt"), _make_operator("icmp sle")
    __gt__, __ge__ = _make_operator("icmp sgt"), _make_operator("icmp sge")
    __eq__ = _make_operator("icmp eq")  # type: ignore[assignment]
    __ne__ = _make_operator("icmp ne")  # type: ignore[assignment]


def to_operand(value: Int) -> str:
    return value.name if isinstance(value, Value) else str(int(value))


def emit_line(line: str) -> None:
    _current_builder.get().lines.append(line)


def emit_value(instruction: str) -> Value:
    result = Value(f"%{create_label()}")
    emit_line(f"{result} = {instruction}")
    return result


def allocate_stack(size: int) -> Value:
    """Return a pointer to `size` bytes on the stack."""
    pointer = Value(f"%{create_label()}")
    _current_builder.get().allocas.append(f"{pointer} = alloca [{size} x i8], align 8")
    return pointer


def define_global(name: str, definition: Callable[[], str]) -> None:
    """Add `definition()` to the module, unless `name` is already defined."""
    module = _current_builder.get().module
    if name not in module:
        module[name] = definition()


def build_function(
    header: str, body: Callable[[], Int | None], module: dict[str, str] | None = None
) -> str:
    """Return the IR of a function that returns the result of `body`, or 0."""
    builder = FunctionBuilder(_current_builder.get().module if module is None else module)
    token = _current_builder.set(builder)
    try:
        result = body()
        return_type = header.partition(" @")[0].split()[-1]
        emit_line(f"ret {return_type} {to_operand(0 if result is None else result)}")
    finally:
        _current_builder.reset(token)
    return "\n".join([f"define {header} nounwind {{", *builder.allocas, *builder.lines, "}"])


# Expressions


def _emit_is_nonzero(condition: Int) -> Value:
    return emit_value(f"icmp ne i64 {to_operand(condition)}, 0")


def select(condition: Int, if_true: Int, if_false: Int) -> Int:
    if not isinstance(condition, Value):
        return if_true if condition else if_false
    flag = _emit_is_nonzero(condition)
    return emit_value(f"select i1 {flag}, i64 {to_operand(if_true)}, i64 {to_operand(if_false)}")


def minimum(a: Int, b: Int) -> Int:
    return select(a < b, a, b)


def maximum(a: Int, b: Int) -> Int:
    return select(a > b, a, b)


def count_trailing_zeros(value: Int) -> Int:
    """Return the index of the lowest set bit of `value`, which must be non-zero."""
    define_global("cttz", lambda: "declare i64 @llvm.cttz.i64(i64, i1)")
    return emit_value(f"call i64 @llvm.cttz.i64(i64 {to_operand(value)}, i1 true)")


def is_provably_true(condition: Int) -> Int:
    """Return whether LLVM can prove `condition` at compile time. It has no run-time cost."""
    define_global("is.constant", lambda: "declare i1 @llvm.is.constant.i64(i64)")
    is_constant = emit_value(f"call i1 @llvm.is.constant.i64(i64 {to_operand(condition)})")
    return emit_value(f"select i1 {is_constant}, i64 {to_operand(condition)}, i64 0")


def emit_write_prefetch(pointer: Value) -> None:
    """Hint that the cache line at `pointer` will be written once."""
    define_global("prefetch", lambda: "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
    emit_line(f"call void @llvm.prefetch.p0(ptr {pointer}, i32 1, i32 0, i32 1)")


# Control flow


def create_label() -> str:
    return f"t{next(_current_builder.get().label_counter)}"


def _end_block(instruction: str) -> None:
    emit_line(f"{instruction}\n{create_label()}:")  # starts an unreachable basic block


def emit_label(name: str) -> None:
    emit_line(f"br label %{name}\n{name}:")


def emit_jump(name: str) -> None:
    _end_block(f"br label %{name}")


def emit_return(result: Int = 0) -> None:
    _end_block(f"ret i64 {to_operand(result)}")


def _format_branch_weights(*probabilities: float) -> str:
    weights = ", ".join(f"i32 {1 + int(probability * 1e6)}" for probability in probabilities)
    return f', !prof !{{!"branch_weights", {weights}}}'


def emit_switch(
    value: Int, cases: Mapping[int, str], probabilities: list[float] | None = None
) -> None:
    """Jump to the label in `cases` for `value`, or fall through if there is none."""
    default = create_label()
    table = " ".join(f"i64 {case}, label %{name}" for case, name in cases.items())
    weights = _format_branch_weights(0, *probabilities) if probabilities else ""
    emit_line(f"switch i64 {to_operand(value)}, label %{default} [{table}]{weights}\n{default}:")


@contextlib.contextmanager
def if_then(condition: Int, probability: float | None = None) -> Iterator[None]:
    """Emit a run-time `if`. `probability` is a hint for the code layout."""
    then, after, flag = create_label(), create_label(), _emit_is_nonzero(condition)
    weights = "" if probability is None else _format_branch_weights(probability, 1 - probability)
    emit_line(f"br i1 {flag}, label %{then}, label %{after}{weights}\n{then}:")
    yield
    emit_label(after)


@contextlib.contextmanager
def breakable_block() -> Iterator[Callable[[], None]]:
    """Yield a function that emits a jump to the end of the `with` block."""
    end = create_label()
    yield lambda: emit_jump(end)
    emit_label(end)


@contextlib.contextmanager
def while_loop(condition: Callable[[], Int]) -> Iterator[None]:
    """Emit a run-time `while`."""
    start = create_label()
    emit_label(start)
    with if_then(condition()):
        yield
        emit_jump(start)
