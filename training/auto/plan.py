"""A plan: the models that a search chose, with the settings that rebuild them."""

from typing import Any

import msgspec
import numpy as np

from glasswood.errors import InputError
from training.auto.trials import Step
from training.distillation.student import Shape
from training.families import FORM, SINGLE_MODELS

STUDENT = "student"


def read_plan(plan: Any) -> tuple[list[Step], list[Shape]]:
    """The teacher's parts, and the student's shape if there is one."""
    try:
        steps = msgspec.convert(plan, list[Step])
        students = (
            [msgspec.convert(steps.pop().settings, Shape)] if steps and steps[-1].model == STUDENT else []
        )
    except msgspec.ValidationError as error:
        raise InputError(f"plan must be a list of model, weight and settings ({error})") from None
    if not steps or not all(step.model in SINGLE_MODELS and 0 < step.weight < np.inf for step in steps):
        raise InputError(
            f"each step of a plan needs a positive weight and one of {', '.join(SINGLE_MODELS)}; "
            f"a {STUDENT} may follow them"
        )
    for name in {name for step in steps for name in step.settings}.intersection(FORM):
        raise InputError(f"{name} holds for the whole model, so give it beside the plan and not in a step")
    return steps, students
