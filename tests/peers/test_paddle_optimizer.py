"""Optimizers take Paddle's steps. On the CPU it lacks `lr_ratio` and ignores `rescale_grad`."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

PRELUDE = """
def train(name, dtype="float64", set_to_zero=True, **settings):
    '''The last parameters are frozen, never used, and used only in the first step.'''
    attributes = [{}, {"learning_rate": 0.5}, {"trainable": False}, {}, {}]
    parameters = [
        paddle.create_parameter([3, 7], dtype, attr=paddle.ParamAttr(**attribute))
        for attribute in attributes
    ]
    for parameter, start in zip(parameters, arrays["starts"]):
        parameter.set_value(start.astype(dtype))
    if settings.get("apply_decay_param_fun"):
        settings["apply_decay_param_fun"] = lambda name: name == parameters[1].name
    optimizer = getattr(paddle.optimizer, name)(parameters=parameters, **settings)
    for step in range(6):
        product = parameters[0] * parameters[1] + parameters[2]
        (product * parameters[4] if step == 0 else product).sin().sum().backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero)
        if step == 3:
            optimizer.set_lr(optimizer.get_lr() / 2)
    return [parameter.detach() for parameter in parameters]
"""

ORACLE = Oracle(
    """
    train("SGD")
    train("SGD", learning_rate=0.125, weight_decay=0.25)
    train("Momentum")
    train("Momentum", "float32", learning_rate=0.1, weight_decay=0.1)
    train("Momentum", learning_rate=0.125, momentum=0.75, use_nesterov=True, weight_decay=0.25)
    train("Momentum", learning_rate=0.125, momentum=0.75, weight_decay=0.25)
    train("Momentum", learning_rate=0.125, momentum=0.75, set_to_zero=False)
    train("Adam")
    train("Adam", "float32", learning_rate=0.1)
    train("Adam", learning_rate=0.125, beta1=0.5, beta2=0.75, epsilon=0.125, weight_decay=0.25)
    train("Adam", learning_rate=0.125, beta1=0.5, beta2=0.75, set_to_zero=False)
    train("AdamW")
    train("AdamW", "float32", learning_rate=0.1, weight_decay=0.3)
    train("AdamW", "float32", learning_rate=0.1, weight_decay=0.3, apply_decay_param_fun=True)
    """,
    {"starts": np.random.default_rng(0).normal(size=(5, 3, 7))},
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
