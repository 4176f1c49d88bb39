"""Variables, tables and records for emitted code."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.ir import Int, Value


def offset_pointer(pointer: Value, offset: Int) -> Value:
    return ir.emit_value(f"getelementptr inbounds i8, ptr {pointer}, i64 {ir.to_operand(offset)}")


def emit_memcpy(target: Value, source: Value, size: int) -> None:
    ir.define_global("memcpy", lambda: "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")
    arguments = f"ptr {target}, ptr {source}, i64 {size}, i1 false"
    ir.emit_line(f"call void @llvm.memcpy.p0.p0.i64({arguments})")


class Array:
    """An array of one NumPy integer type. A store truncates its value."""

    def __init__(self, pointer: Value, dtype: DTypeLike) -> None:
        self.pointer, self.dtype = pointer, np.dtype(dtype)
        self.type = f"i{8 * self.dtype.itemsize}"

    def __getitem__(self, index: Int) -> Value:
        value = ir.emit_value(f"load {self.type}, ptr {self._get_pointer(index)}, align 1")
        if self.type == "i64":
            return value
        opcode = "sext" if self.dtype.kind == "i" else "zext"
        return ir.emit_value(f"{opcode} {self.type} {value} to i64")

    def __setitem__(self, index: Int, value: Int) -> None:
        if self.type != "i64":
            value = ir.emit_value(f"trunc i64 {ir.to_operand(value)} to {self.type}")
        ir.emit_line(f"store {self.type} {ir.to_operand(value)}, ptr {self._get_pointer(index)}")

    def load_word(self, index: Int) -> Value:
        """Load a little-endian 16-bit word."""
        return Array(self._get_pointer(index), np.uint16)[0]

    def _get_pointer(self, index: Int) -> Value:
        if isinstance(index, int) and index == 0:
            return self.pointer
        return offset_pointer(self.pointer, index * self.dtype.itemsize)


class Variable:
    """A local variable. LLVM keeps it in a register."""

    def __init__(self, value: Int = 0) -> None:
        self.storage = Array(ir.allocate_stack(8), np.int64)
        self.value = value

    @property
    def value(self) -> Int:
        return self.storage[0]

    @value.setter
    def value(self, value: Int) -> None:
        self.storage[0] = value


class Table:
    """A constant array. A lookup is folded at compile time if its index is a constant."""

    def __init__(self, values: Iterable[int], dtype: DTypeLike = np.uint8) -> None:
        self.values = np.fromiter(values, dtype)
        self.name = f"@table_{hashlib.sha256(self.values.tobytes()).hexdigest()[:16]}"

    def __getitem__(self, index: Int) -> Int:
        if not isinstance(index, Value):
            return int(self.values[index])
        ir.define_global(self.name, self._format_definition)
        return Array(Value(self.name), self.values.dtype)[index]

    def _format_definition(self) -> str:
        data = "".join(f"\\{byte:02x}" for byte in self.values.tobytes())
        return f'{self.name} = private constant [{self.values.nbytes} x i8] c"{data}", align 8'


class Record:
    """A NumPy record in memory. Its fields are read and assigned as attributes."""

    pointer: Value
    layout: np.dtype
    cached: dict[str, Array]

    def __init__(self, pointer: Value, layout: np.dtype) -> None:
        vars(self).update(pointer=pointer, layout=layout, cached={})

    def __getattr__(self, name: str) -> Int:
        """Load a scalar field. An array field gives an `Array`."""
        return self.get_field(name) if self.layout[name].shape else self._get_storage(name)[0]

    def __setattr__(self, name: str, value: Int) -> None:
        self._get_storage(name)[0] = value

    def get_field_pointer(self, name: str) -> Value:
        assert self.layout.fields is not None
        return offset_pointer(self.pointer, self.layout.fields[name][1])

    def get_field(self, name: str) -> Array:
        return Array(self.get_field_pointer(name), self.layout[name].base)

    def cache_fields(self, names: Iterable[str]) -> None:
        """Keep the fields `names` in local variables, until `write_back` stores them."""
        self.cached.update({name: Variable(self.get_field(name)[0]).storage for name in names})

    def write_back(self) -> None:
        for name, storage in self.cached.items():
            self.get_field(name)[0] = storage[0]

    def _get_storage(self, name: str) -> Array:
        return self.cached[name] if name in self.cached else self.get_field(name)
