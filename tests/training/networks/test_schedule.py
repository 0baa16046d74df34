import time
from types import SimpleNamespace

from training.base.job import Job
from training.networks.schedule import Schedule, descend


def test_a_schedule_that_a_deadline_shortened_is_refitted_in_full():
    judge = SimpleNamespace(setbacks=0, kept_fraction=1.0)
    judge.check = lambda fraction: setattr(judge, "kept_fraction", fraction)
    schedule = Schedule(10_000, 0.01, "cosine", 1.0)
    descend(Job((), 2, 0, deadline=time.monotonic()), SimpleNamespace(run=lambda rates: 1.0), schedule, judge)
    assert schedule.n_steps < 100 and judge.kept_fraction == 1
