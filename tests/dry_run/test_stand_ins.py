"""The faults that every other test must be free of can be seen."""

import ctypes

import pytest


@pytest.fixture
def runtime(gpu):
    runtime = ctypes.CDLL("libcudart.so.13")
    yield runtime
    runtime.cudaGetLastError()
    gpu.illegal_calls = gpu.stale_replays = 0


def test_an_allocation_breaks_a_capture(runtime, gpu):
    runtime.cudaStreamBeginCapture(None, 0)
    assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(8))
    assert runtime.cudaStreamEndCapture(None, ctypes.byref(ctypes.c_void_p()))
    assert (gpu.illegal_calls, gpu.captures) == (1, 0)


def test_a_replay_that_reads_reused_host_memory_is_stale(runtime, gpu):
    host, device, graph, size = ctypes.c_int64(1), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_size_t(8)
    runtime.cudaMalloc(ctypes.byref(device), size)
    runtime.cudaStreamBeginCapture(None, 0)
    runtime.cudaMemcpyAsync(device, ctypes.byref(host), size, 1, None)
    runtime.cudaStreamEndCapture(None, ctypes.byref(graph))
    for host.value, stale in [(1, 0), (2, 1)]:
        runtime.cudaGraphLaunch(graph, None)
        assert gpu.stale_replays == stale
    runtime.cudaFree(device)
    assert runtime.cudaMemcpy(device, ctypes.byref(host), size, 1) and gpu.illegal_calls == 1
