"""Compiled routes from cells to features. Each gives what the plain Python beside this package defines."""

from functools import cache


@cache
def can_compile() -> bool:
    """Some systems forbid a process to make machine code. LLVM is not loaded until this is asked."""
    from glasswood.jit.machine import this_processor

    try:
        this_processor()
    except OSError:
        return False
    return True
