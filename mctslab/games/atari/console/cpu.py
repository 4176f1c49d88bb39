"""The 6502's instruction semantics as in ale-py, shared by the interpreter and the translator."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from mctslab.games.atari.console import ir
from mctslab.games.atari.console.bus import ALL_ADDRESSES, RAM, STACK, ZERO_PAGE, Bus
from mctslab.games.atari.console.ir import UNLIKELY, Int, if_then, select
from mctslab.games.atari.console.opcodes import READ_MODIFY_WRITES, STORES, Opcode

BREAK_VECTOR = 0xFFFE


def decode_bcd(byte: Int) -> Int:
    return (byte >> 4) * 10 + (byte & 15)


def _encode_bcd(number: Int) -> Int:
    number = (number & 0xFF) % 100
    return (number // 10) << 4 | number % 10


def get_branch_target(pc: Int, displacement: Int) -> Int:
    return (pc + (displacement ^ 0x80) - 0x80) & 0xFFFF


def get_branch_cycles(pc: Int, target: Int) -> Int:
    """Return the extra cycles of a taken branch."""
    return 1 + (pc >> 8 != target >> 8)


class Cpu(ABC):
    """Emits one instruction, whose opcode has been fetched from just before `pc`."""

    branch_probability: float | None = None

    def __init__(self, bus: Bus, pc: Int, opcode: Opcode) -> None:
        self.m, self.bus, self.pc, self.opcode = bus.m, bus, pc, opcode

    @abstractmethod
    def continue_at(self, pc: Int) -> None:
        """Emit the transfer of control to the instruction at `pc`."""

    def execute(self) -> None:
        self.m.cycle += self.opcode.cycles  # ale-py adds all cycles before any access
        getattr(self, self.opcode.name)()
        self.continue_at(self.pc)

    # Operands

    def fetch(self) -> Int:
        byte = self.bus.fetch(self.pc)
        self.pc = (self.pc + 1) & 0xFFFF
        return byte

    def fetch_word(self) -> Int:
        return self.fetch() | self.fetch() << 8

    def read_pointer(self, address: Int) -> Int:
        """Read a zero-page pointer. In ale-py, one at 0xFF does not wrap around."""
        word = self.bus.read(address, ZERO_PAGE) | self.bus.read(address + 1, range(0x101)) << 8
        if isinstance(address, int) and RAM <= address < 0xFF:
            return self.m.ram.load_word(address - RAM)  # the same value, in one load
        return word

    def resolve_address(self) -> tuple[Int, range]:
        """Return the effective address, and a span that is guaranteed to contain it."""
        mode = self.opcode.mode
        index = getattr(self.m, mode[-1]) if mode[-1] in "xy" else 0
        if mode in ("zp", "zpx", "zpy"):
            return (self.fetch() + index) & 0xFF, ZERO_PAGE
        if mode == "abs":
            return self.fetch_word(), ALL_ADDRESSES
        if mode == "izx":
            return self.read_pointer((self.fetch() + index) & 0xFF), ALL_ADDRESSES
        base = self.read_pointer(self.fetch()) if mode == "izy" else self.fetch_word()
        if self.opcode.name not in STORES | READ_MODIFY_WRITES:
            self.m.cycle += ((base & 0xFF) + index) >> 8
        return base + index, range(base, base + 256) if isinstance(base, int) else ALL_ADDRESSES

    def read_operand(self) -> Int:
        return self.fetch() if self.opcode.mode == "imm" else self.bus.read(*self.resolve_address())

    def store(self, value: Int) -> None:
        address, span = self.resolve_address()
        self.bus.write(address, span, value)

    def read_modify_write(self, modify: Callable[[Int], Int]) -> None:
        if self.opcode.mode == "acc":
            self.m.a = self.set_nz(modify(self.m.a))
        else:
            address, span = self.resolve_address()
            self.bus.write(address, span, self.set_nz(modify(self.bus.read(address, span))))

    def set_nz(self, value: Int) -> Int:
        """Set the N and Z flags from the low byte of `value`, and return that byte."""
        byte = self.m.n = self.m.z = value & 0xFF
        return byte

    # The stack

    def push(self, value: Int) -> None:
        self.bus.write(STACK.start + self.m.sp, STACK, value)
        self.m.sp = (self.m.sp - 1) & 0xFF

    def push_pc(self) -> None:
        self.push(self.pc >> 8)
        self.push(self.pc & 0xFF)

    def pull(self, count: int) -> list[Int]:
        self.bus.read(STACK.start + self.m.sp, STACK)  # dummy read: it sets the open bus
        values = []
        for _ in range(count):
            self.m.sp = (self.m.sp + 1) & 0xFF
            values.append(self.bus.read(STACK.start + self.m.sp, STACK))
        return values

    def get_status(self) -> Int:
        m = self.m
        return m.n & 0x80 | m.v << 6 | 0x30 | m.d << 3 | m.i << 2 | (m.z == 0) << 1 | m.c

    def set_status(self, byte: Int) -> None:
        m = self.m
        m.n, m.z = byte, ~byte & 2
        m.v, m.d, m.i, m.c = (byte >> bit & 1 for bit in (6, 3, 2, 0))

    # Arithmetic

    def add(self, value: Int, subtract: bool) -> None:
        m = self.m
        a, carry = m.a, m.c
        with ir.breakable_block() as done:
            with if_then(m.d, UNLIKELY):  # ale-py converts to binary, computes, and converts back
                if subtract:
                    total = decode_bcd(a) - decode_bcd(value) - (1 - carry)
                    total, m.c = select(total < 0, total + 100, total), a >= value + (1 - carry)
                else:
                    total = decode_bcd(a) + decode_bcd(value) + carry
                    m.c = total > 99
                self.set_sum(a, value, _encode_bcd(total))
                done()
            addend = value ^ 0xFF if subtract else value
            total = a + addend + carry
            m.c = total >> 8
            self.set_sum(a, addend, total)

    def set_sum(self, a: Int, addend: Int, total: Int) -> None:
        self.m.v = ((a ^ total) & (addend ^ total)) >> 7 & 1
        self.m.a = self.set_nz(total)

    def compare(self, register: Int) -> None:
        value = self.read_operand()
        self.m.c = register >= value
        self.set_nz(register - value)

    def shift_left(self, fill: Int) -> None:
        def shift_value(value: Int) -> Int:
            self.m.c = value >> 7
            return value << 1 | fill

        self.read_modify_write(shift_value)

    def shift_right(self, fill: Int) -> None:
        def shift_value(value: Int) -> Int:
            self.m.c = value & 1
            return value >> 1 | fill << 7

        self.read_modify_write(shift_value)

    def BIT(self) -> None:
        value = self.read_operand()
        self.m.n, self.m.v, self.m.z = value, value >> 6 & 1, value & self.m.a

    # Jumps

    def branch(self, condition: Int) -> None:
        displacement = self.fetch()
        target = get_branch_target(self.pc, displacement)
        with if_then(condition, self.branch_probability):
            self.m.cycle += get_branch_cycles(self.pc, target)
            self.continue_at(target)

    def JMP(self) -> None:
        self.pc = address = self.fetch_word()
        if self.opcode.mode == "ind":  # the pointer wraps within its page
            high_address = address & 0xFF00 | (address + 1) & 0xFF
            self.pc = self.bus.read(address) | self.bus.read(high_address) << 8

    def JSR(self) -> None:
        low = self.fetch()
        self.push_pc()
        self.pc = low | self.fetch() << 8

    def RTS(self) -> None:
        low, high = self.pull(2)
        self.bus.read(low | high << 8)  # dummy read: it can switch banks
        self.pc = ((low | high << 8) + 1) & 0xFFFF

    def BRK(self) -> None:
        self.fetch()
        self.push_pc()
        self.PHP()
        self.m.i = 1
        self.pc = self.bus.read(BREAK_VECTOR) | self.bus.read(BREAK_VECTOR + 1) << 8

    def RTI(self) -> None:
        status, low, high = self.pull(3)
        self.set_status(status)
        self.pc = low | high << 8

    # fmt: off
    def LDA(self) -> None: self.m.a = self.set_nz(self.read_operand())
    def LDX(self) -> None: self.m.x = self.set_nz(self.read_operand())
    def LDY(self) -> None: self.m.y = self.set_nz(self.read_operand())
    def STA(self) -> None: self.store(self.m.a)
    def STX(self) -> None: self.store(self.m.x)
    def STY(self) -> None: self.store(self.m.y)

    def TAX(self) -> None: self.m.x = self.set_nz(self.m.a)
    def TAY(self) -> None: self.m.y = self.set_nz(self.m.a)
    def TXA(self) -> None: self.m.a = self.set_nz(self.m.x)
    def TYA(self) -> None: self.m.a = self.set_nz(self.m.y)
    def TSX(self) -> None: self.m.x = self.set_nz(self.m.sp)
    def TXS(self) -> None: self.m.sp = self.m.x

    def PHA(self) -> None: self.push(self.m.a)
    def PHP(self) -> None: self.push(self.get_status())
    def PLA(self) -> None: self.m.a = self.set_nz(*self.pull(1))
    def PLP(self) -> None: self.set_status(*self.pull(1))

    def AND(self) -> None: self.m.a = self.set_nz(self.m.a & self.read_operand())
    def ORA(self) -> None: self.m.a = self.set_nz(self.m.a | self.read_operand())
    def EOR(self) -> None: self.m.a = self.set_nz(self.m.a ^ self.read_operand())
    def ADC(self) -> None: self.add(self.read_operand(), subtract=False)
    def SBC(self) -> None: self.add(self.read_operand(), subtract=True)
    def CMP(self) -> None: self.compare(self.m.a)
    def CPX(self) -> None: self.compare(self.m.x)
    def CPY(self) -> None: self.compare(self.m.y)

    def INC(self) -> None: self.read_modify_write(lambda value: value + 1)
    def DEC(self) -> None: self.read_modify_write(lambda value: value - 1)
    def INX(self) -> None: self.m.x = self.set_nz(self.m.x + 1)
    def INY(self) -> None: self.m.y = self.set_nz(self.m.y + 1)
    def DEX(self) -> None: self.m.x = self.set_nz(self.m.x - 1)
    def DEY(self) -> None: self.m.y = self.set_nz(self.m.y - 1)
    def ASL(self) -> None: self.shift_left(0)
    def ROL(self) -> None: self.shift_left(self.m.c)
    def LSR(self) -> None: self.shift_right(0)
    def ROR(self) -> None: self.shift_right(self.m.c)

    def BPL(self) -> None: self.branch(self.m.n & 0x80 == 0)
    def BMI(self) -> None: self.branch(self.m.n & 0x80)
    def BVC(self) -> None: self.branch(self.m.v == 0)
    def BVS(self) -> None: self.branch(self.m.v)
    def BCC(self) -> None: self.branch(self.m.c == 0)
    def BCS(self) -> None: self.branch(self.m.c)
    def BNE(self) -> None: self.branch(self.m.z)
    def BEQ(self) -> None: self.branch(self.m.z == 0)

    def CLC(self) -> None: self.m.c = 0
    def SEC(self) -> None: self.m.c = 1
    def CLD(self) -> None: self.m.d = 0
    def SED(self) -> None: self.m.d = 1
    def CLI(self) -> None: self.m.i = 0
    def SEI(self) -> None: self.m.i = 1
    def CLV(self) -> None: self.m.v = 0
    def NOP(self) -> None: return
    # fmt: on
