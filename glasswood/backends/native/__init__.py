"""Runs a model in SIMD kernels that are compiled for this processor, once a process and for every model.

A model becomes a program: steps, each a kernel with that model's arrays. One call runs all the steps over a
block of rows after another. Between steps the numbers lie in lines, each with one number for every row.
"""
