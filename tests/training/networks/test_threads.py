import pytest
import torch

from training.networks import threads


@pytest.mark.parametrize(("paces", "used"), [({1: 10, 3: 25}, 3), ({1: 10, 3: 2}, 1)])
def test_the_quicker_number_of_threads_is_used_and_the_usual_one_restored(monkeypatch, paces, used):
    usual = torch.get_num_threads()
    monkeypatch.setattr(threads, "_pace", paces.get)
    torch.set_num_threads(3)
    try:
        with threads.quickest_threads():
            assert torch.get_num_threads() == used
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(usual)
