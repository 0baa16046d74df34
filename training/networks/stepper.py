"""Adam steps over data that stays on the device. On a GPU, a whole step is one captured CUDA graph."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from glasswood.errors import DeviceError
from training.networks.feed import Feed
from training.networks.module import Networks
from training.rows import Rows

STEPS_AT_ONCE = 50
"""Between looks at the clock and the progress bar."""


@dataclass(frozen=True)
class Descent:
    batch_size: int
    l1: float
    """Times Σ|w|, beside the loss summed over all rows."""
    noise: float
    """The standard deviation of noise added to each term."""


def torch_device(asked: str) -> torch.device:
    if asked == "cuda" and not torch.cuda.is_available():
        reason = "this torch was built without it" if torch.version.cuda is None else "torch sees no GPU"
        raise DeviceError(f"cannot train on CUDA: {reason}")
    return torch.device("cuda" if asked != "cpu" and torch.cuda.is_available() else "cpu")


class Stepper:
    def __init__(self, networks: Networks, feed: Feed, rows: Rows, descent: Descent, seed: int) -> None:
        """`feed` has the terms of `rows`, on the networks' device. One `run` takes up to `STEPS_AT_ONCE`."""
        self._device = device = feed.held.device
        self._networks, self._feed, self._descent = networks, feed, descent
        self._targets = torch.as_tensor(
            rows.targets, dtype=None if rows.has_classes else torch.float32, device=device
        )
        self._weights = torch.as_tensor(rows.weights, dtype=torch.float32, device=device)
        self._rng = np.random.default_rng(seed)
        self._generator = torch.Generator(device).manual_seed(seed)
        self._waiting = np.empty(0, np.int64)
        # A step reads its batch and its rate from these, by a counter, so that a replay needs no input.
        # A batch is its rows' numbers, and their places in the feed.
        self._batches = torch.zeros((STEPS_AT_ONCE, 2, descent.batch_size), dtype=torch.int64, device=device)
        self._rates = torch.zeros(STEPS_AT_ONCE, device=device)
        self._counter = torch.zeros(1, dtype=torch.int64, device=device)
        self._rate, self._loss = torch.zeros((), device=device), torch.zeros((), device=device)
        self._parameters = list(networks.parameters())
        self._penalties = [self._all_but_bias(p.shape[-1], descent.l1 / len(rows)) for p in self._parameters]
        self._noise = self._all_but_bias(feed.held.shape[1], descent.noise)
        self._adam = torch.optim.Adam(self._parameters, self._rate, fused=True, capturable=feed.held.is_cuda)
        self._advance = self._captured_step().replay if feed.held.is_cuda else self._step

    def run(self, rates: np.ndarray) -> float:
        """One step at each of these learning rates. Returns the members' mean loss over the batches."""
        self._prepare(rates)
        for _ in rates:
            self._advance()
        return float(self._loss) / len(rates)

    def _prepare(self, rates: np.ndarray) -> None:
        needed = len(rates) * self._descent.batch_size
        while len(self._waiting) < needed:
            self._waiting = np.concatenate([self._waiting, self._rng.permutation(len(self._targets))])
        chosen, self._waiting = self._waiting[:needed], self._waiting[needed:]
        batches = [numbers.reshape(len(rates), -1) for numbers in (chosen, self._feed.places(chosen))]
        self._batches[: len(rates)] = torch.from_numpy(np.stack(batches, axis=1))
        self._rates[: len(rates)] = torch.from_numpy(rates)
        self._counter.zero_()
        self._loss.zero_()

    def _all_but_bias(self, length: int, value: float) -> Tensor:
        return torch.tensor([value] * (length - 1) + [0.0], device=self._device)

    def _step(self) -> None:
        batch, places = self._batches.index_select(0, self._counter)[0]
        self._rate.copy_(self._rates.index_select(0, self._counter)[0])
        self._counter += 1
        inputs = self._feed.held.index_select(0, places)
        if self._descent.noise:
            inputs.addcmul_(torch.empty_like(inputs).normal_(generator=self._generator), self._noise)
        by_row = self._networks.losses(inputs.T, self._targets.index_select(0, batch))
        losses = by_row @ self._weights.index_select(0, batch) / len(batch)
        self._adam.zero_grad()
        losses.sum().backward()
        with torch.no_grad():
            if self._descent.l1:
                for parameter, penalty in zip(self._parameters, self._penalties, strict=True):
                    assert parameter.grad is not None
                    parameter.grad.addcmul_(parameter.sign(), penalty)
            self._adam.step()
            self._networks.constrain()
            self._loss += losses.mean()

    def _captured_step(self) -> torch.cuda.CUDAGraph:
        # Capture needs a step before it, on a side stream, to make Adam's state. Its rate is 0.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step()
        torch.cuda.current_stream().wait_stream(stream)
        for state in self._adam.state.values():
            for moment in state.values():
                moment.zero_()
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._step()
        return graph
