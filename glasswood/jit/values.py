"""The numbers, vectors and pointers that a kernel is written with."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

from llvmlite import ir

BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64, POINTER = ir.FloatType(), ir.DoubleType(), ir.PointerType()
FLOATS = F32, F64

BUILDER: ContextVar[Any] = ContextVar("builder")
"""Where the kernel that is being traced emits its instructions."""

Operand: TypeAlias = "Value | float"


def shaped(element: Any, lanes: int | None) -> Any:
    return ir.VectorType(element, lanes) if lanes else element


def _arithmetic(for_ints: str, for_floats: str = "", *, swap: bool = False) -> Callable[..., "Value"]:
    def operator(self: "Value", other: Operand) -> "Value":
        operands = alike(other, self) if swap else alike(self, other)
        return Value(getattr(BUILDER.get(), for_floats if self.element in FLOATS else for_ints)(*operands))

    return operator


def _comparison(sign: str) -> Callable[..., "Value"]:
    def operator(self: "Value", other: Operand) -> "Value":
        builder = BUILDER.get()
        compare = builder.fcmp_ordered if self.element in FLOATS else builder.icmp_signed
        return Value(compare(sign, *alike(self, other)))

    return operator


class Value:
    """A number or a vector. Beside a vector a number stands for every lane. NaN fails every comparison."""

    def __init__(self, emitted: Any) -> None:
        self.emitted = emitted
        self.lanes: int | None = getattr(emitted.type, "count", None)
        self.element = emitted.type.element if self.lanes else emitted.type

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swap=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")  # of numbers that are not negative
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")
    unsigned_shift = _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    equals, differs = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("a kernel branches with `when`, as its values are not known while it is traced")

    def is_nan(self) -> "Value":
        return Value(BUILDER.get().fcmp_unordered("uno", self.emitted, self.emitted))

    def to(self, element: Any) -> "Value":
        """Converts each lane. Integers of under 32 bits count as unsigned."""
        builder, own = BUILDER.get(), self.element
        if own in FLOATS and element in FLOATS:
            convert = builder.fpext if own == F32 else builder.fptrunc
        elif own in FLOATS or element in FLOATS:
            convert = builder.fptosi if own in FLOATS else builder.sitofp
        elif element.width < own.width:
            convert = builder.trunc
        else:
            convert = builder.zext if own.width < 32 else builder.sext
        return self if own == element else Value(convert(self.emitted, shaped(element, self.lanes)))

    def bits_as(self, element: Any, lanes: int | None = None) -> "Value":
        return Value(BUILDER.get().bitcast(self.emitted, shaped(element, lanes)))

    def spread(self, lanes: int) -> "Value":
        """This number in every lane."""
        builder, empty = BUILDER.get(), ir.Constant(ir.VectorType(self.element, lanes), ir.Undefined)
        first = builder.insert_element(empty, self.emitted, I32(0))
        return Value(builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(I32, lanes), None)))


def constant(number: float | list[int], element: Any = I64, lanes: int | None = None) -> Value:
    if isinstance(number, list):
        return Value(ir.Constant(ir.VectorType(element, len(number)), number))
    single = Value(ir.Constant(element, float(number) if element in FLOATS else number))
    return single.spread(lanes) if lanes else single


def alike(*operands: Operand) -> list[Any]:
    """The operands as the type of the first vector among them, or else of the first value."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    model = next((value for value in values if value.lanes), values[0] if values else constant(0))
    typed = (o.to(model.element) if isinstance(o, Value) else constant(o, model.element) for o in operands)
    return [(v.spread(model.lanes) if model.lanes and not v.lanes else v).emitted for v in typed]


def call(name: str, result: Any, *arguments: Any) -> Value:
    """Calls one of LLVM's intrinsics."""
    builder = BUILDER.get()
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(result, [argument.type for argument in arguments]), name
    )
    return Value(builder.call(function, arguments))


class Pointer:
    """An array. A single integer is read as 64 bits, so that it can index another."""

    def __init__(self, address: Any, element: Any) -> None:
        self.address, self.element = address, element

    def __add__(self, places: "Value | int") -> "Pointer":
        offset = (places if isinstance(places, Value) else constant(places)).emitted
        return Pointer(BUILDER.get().gep(self.address, [offset], source_etype=self.element), self.element)

    def __getitem__(self, place: "Value | int") -> Value:
        found = self.load(place, None)
        return found if self.element in FLOATS else found.to(I64)

    def __setitem__(self, place: "Value | int", value: Operand) -> None:
        """A vector fills as many places as it has lanes."""
        value = value.to(self.element) if isinstance(value, Value) else constant(value, self.element)
        BUILDER.get().store(value.emitted, (self + place).address, align=1)

    def load(self, place: "Value | int", lanes: int | None) -> Value:
        return Value(BUILDER.get().load((self + place).address, typ=shaped(self.element, lanes), align=1))

    def gather(self, places: Value) -> Value:
        """For an array of 32-bit elements."""
        lanes = places.lanes
        assert lanes
        addresses = (self + places).address
        addresses.type = ir.VectorType(POINTER, lanes)  # llvmlite expects one address
        vector = shaped(self.element, lanes)
        name = f"llvm.masked.gather.v{lanes}{self.element.intrinsic_name}.v{lanes}p0"
        every = constant(1, BIT, lanes).emitted
        return call(name, vector, addresses, I32(4), every, ir.Constant(vector, ir.Undefined))

    def of(self, element: Any) -> "Pointer":
        """The same memory, as another type."""
        return Pointer(self.address, element)
