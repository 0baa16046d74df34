"""Turns traced functions into machine code."""

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding, ir

from glasswood.jit.values import BUILDER, I64, POINTER, Pointer, Value

Trace = Callable[[Pointer, Pointer, Value], None]
"""Emits a function of two arrays of int64 and a number."""

SIGNATURE = ir.FunctionType(ir.VoidType(), [POINTER, POINTER, I64])


@dataclass(frozen=True)
class Processor:
    name: str
    features: frozenset[str]

    @property
    def lanes(self) -> int:
        """How many floats a register holds."""
        return 16 if "avx512bw" in self.features else 8 if "avx2" in self.features else 4

    @property
    def tile(self) -> int:
        """How many rows a kernel keeps in registers at once. AVX-512 also has twice as many registers."""
        return 64 if self.lanes == 16 else 16


@cache
def this_processor() -> Processor:
    """Raises OSError where the system forbids a process to make machine code."""
    binding.check_jit_execution()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = frozenset(name for name, is_on in binding.get_host_cpu_features().items() if is_on)
    return Processor(binding.get_host_cpu_name(), features)


_LOCK = threading.Lock()
_ADDRESSES: dict[tuple[Processor, Hashable], int] = {}
_ENGINES: list[Any] = []  # they own the code
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)


def addresses(traces: Mapping[Hashable, Trace], processor: Processor) -> dict[Hashable, int]:
    """Each function's address. One of a key that this process has compiled before is not traced again."""
    with _LOCK:
        if new := [key for key in traces if (processor, key) not in _ADDRESSES]:
            engine = _compile([traces[key] for key in new], processor)
            _ENGINES.append(engine)
            for number, key in enumerate(new):
                _ADDRESSES[processor, key] = engine.get_function_address(f"kernel{number}")
        return {key: _ADDRESSES[processor, key] for key in traces}


def _compile(traces: list[Trace], processor: Processor) -> Any:
    module = ir.Module()
    module.triple = binding.get_process_triple()
    for number, trace in enumerate(traces):
        function = ir.Function(module, SIGNATURE, f"kernel{number}")
        function.attributes.add("nounwind")
        builder = ir.IRBuilder(function.append_basic_block())
        BUILDER.set(builder)
        body = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        trace(Pointer(function.args[0], I64), Pointer(function.args[1], I64), Value(function.args[2]))
        builder.ret_void()
    # Each feature is named, on or off, as a virtual machine may hide some that its processor's name implies.
    known = binding.get_host_cpu_features()
    features = ",".join(f"{'+' if name in processor.features else '-'}{name}" for name in known)
    target = binding.Target.from_triple(module.triple)
    machine = target.create_target_machine(processor.name, features, opt=2, jit=True)
    parsed = binding.parse_assembly(str(module))
    # The kernels are vectorised as they are written, so a few quick passes do as well as all.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    engine = binding.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    return engine
