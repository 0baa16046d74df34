"""Variables, loops and branches of a kernel. A `for` over one of these loops emits its body once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from glasswood.jit.values import BUILDER, Operand, Value, alike, constant


class Variable:
    """Carries a value round a loop or out of a branch."""

    def __init__(self, first: Value | int) -> None:
        first = first if isinstance(first, Value) else constant(first)
        builder, self._type = BUILDER.get(), first.emitted.type
        with builder.goto_entry_block():  # only there does LLVM turn it into a register
            self._slot = builder.alloca(self._type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(BUILDER.get().load(self._slot, typ=self._type))

    @value.setter
    def value(self, new: Value) -> None:
        BUILDER.get().store(new.emitted, self._slot)


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    builder = BUILDER.get()
    body, after = builder.append_basic_block(), builder.append_basic_block()
    builder.cbranch(condition().emitted, body, after)
    builder.position_at_end(body)
    yield
    builder.cbranch(condition().emitted, body, after)
    builder.position_at_end(after)


def span(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
    """Like `range`, upwards."""
    place = Variable(Value(alike(constant(0), start)[1]))
    for _ in as_long_as(lambda: place.value < stop):
        yield place.value
        place.value += step


@contextmanager
def when(condition: Value) -> Iterator[None]:
    with BUILDER.get().if_then(condition.emitted):
        yield
