"""This processor, and the same with narrower registers, to test the kernels of lesser ones too."""

from glasswood.jit.machine import Processor, this_processor


def processors():
    own = this_processor()
    without_512 = frozenset(
        name for name in own.features if not name.startswith(("avx512", "avx10", "amx", "evex"))
    )
    lesser = [Processor("x86-64", without_512), Processor("x86-64", frozenset({"64bit", "sse", "sse2"}))]
    return [own, *(each for each in lesser if each.lanes < own.lanes)]
