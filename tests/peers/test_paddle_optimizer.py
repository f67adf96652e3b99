"""Optimizers take Paddle's steps. On the CPU it lacks `lr_ratio` and ignores `rescale_grad`."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

PRELUDE = """
L1, L2 = paddle.regularizer.L1Decay, paddle.regularizer.L2Decay
Value, Norm, Global = nn.ClipGradByValue, nn.ClipGradByNorm, nn.ClipGradByGlobalNorm

def train(name, dtype="float64", set_to_zero=True, first={}, groups=None, by_hand=None, **settings):
    '''The last parameters are frozen, never used, and used only in the first step.'''
    attributes = [first, {} if groups else {"learning_rate": 0.5}, {"trainable": False}, {}, {}]
    parameters = [
        paddle.create_parameter([3, 7], dtype, attr=paddle.ParamAttr(**attribute))
        for attribute in attributes
    ]
    for parameter, start in zip(parameters, arrays["starts"]):
        parameter.set_value(start.astype(dtype))
    if settings.get("apply_decay_param_fun"):
        settings["apply_decay_param_fun"] = lambda name: name == parameters[1].name
    parts = parameters[:1], parameters[1:]
    given = groups and [{"params": part, **group} for part, group in zip(parts, groups)]
    optimizer = getattr(paddle.optimizer, name)(parameters=given or parameters, **settings)
    for step in range(6):
        product = parameters[0] * parameters[1] + parameters[2]
        (product * parameters[4] if step == 0 else product).sin().sum().backward()
        if by_hand:
            by_hand(parameters)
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
    train("SGD", learning_rate=0.125, weight_decay=L1(0.25), grad_clip=Value(0.5, -0.25))
    train("SGD", "float32", learning_rate=0.125, weight_decay=L2(0.25), grad_clip=Norm(2.0))
    train("SGD", learning_rate=0.125, weight_decay=0.25, grad_clip=Global(2.0))
    train("SGD", learning_rate=0.125, grad_clip=Global(2.0), first={"need_clip": False})
    train("SGD", learning_rate=0.125, grad_clip=Global(2.0), groups=[{}, {"learning_rate": 0.5}])
    train("SGD", "float32", groups=[{"grad_clip": Norm(1.0), "learning_rate": 99.0}, {}])
    train("SGD", learning_rate=0.125, by_hand=lambda all: nn.utils.clip_grad_norm_(all, 2.0))
    train("SGD", learning_rate=0.125, by_hand=lambda all: nn.utils.clip_grad_norm_(all, 2.0, 1))
    train("SGD", learning_rate=0.125, by_hand=lambda all: nn.utils.clip_grad_value_(all, 0.5))
    train("Momentum", learning_rate=0.125, weight_decay=0.25, first={"regularizer": L1(0.5)})
    train("Momentum", "float32", learning_rate=0.1, groups=[{"momentum": 0.5}, {}])
    train("Adam", "float32", learning_rate=0.1, weight_decay=L1(0.25), grad_clip=Global(1.0))
    train("Adam", "float32", groups=[{"beta1": 0.5, "learning_rate": 50.0}, {"weight_decay": 0.5}])
    train("AdamW", "float32", learning_rate=0.1, weight_decay=0.3, first={"regularizer": L2(0.5)})
    train("AdamW", "float32", learning_rate=0.1, groups=[{"weight_decay": 0.5}, {}])
    """,
    {"starts": np.random.default_rng(0).normal(size=(5, 3, 7))},
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
