import pytest


@pytest.fixture(scope="module")
def small_students():
    """One small shape, taught on few altered copies of the rows. At full size a student takes seconds."""
    from training.distillation.student import Shape

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("training.distillation.lessons._COPIES", 5000)
        for module in ("auto", "distillation"):
            patch.setattr(f"training.{module}.estimator.shapes", lambda *sizes: [Shape(3, 8, 3, steps=500)])
        yield
