"""Compiles SIMD kernels for this processor with llvmlite, so that installing needs no compiler.

A kernel is a Python function that is traced once: its operators emit instructions rather than compute.
"""
