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
    if name == "LARS" and paddle.__name__ == "paddle":
        kind = paddle.incubate.optimizer.LarsMomentumOptimizer
        optimizer = kind(parameter_list=parameters, **settings)
    elif name == "LARS":
        optimizer = paddle.optimizer.LarsMomentum(parameter_list=parameters, **settings)
    else:
        optimizer = getattr(paddle.optimizer, name)(parameters=given or parameters, **settings)
    for step in range(8):
        product = parameters[0] * parameters[1] + parameters[2]
        (product * parameters[4] if step == 0 else product).sin().sum().backward()
        if by_hand:
            by_hand(parameters)
        optimizer.step()
        optimizer.clear_grad(set_to_zero)
        if step == 3 and name != "Rprop":
            optimizer.set_lr(optimizer.get_lr() / 2)
    return [parameter.detach() for parameter in parameters]

def descend(steps=2, **settings):
    x = paddle.create_parameter([7], "float64")
    x.set_value(arrays["starts"][0, 0])
    optimizer = paddle.optimizer.LBFGS(parameters=[x], **settings)
    def closure():
        optimizer.clear_grad()
        loss = ((1 - x) ** 2).sum() + 5 * ((x[1:] - x[:-1] ** 2) ** 2).sum()
        loss.backward()
        return loss
    return [optimizer.step(closure).detach() for _ in range(steps)] + [x.detach()]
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
    train("Adam", "float32", learning_rate=0.1, beta2=0.5, amsgrad=True, multi_precision=True)
    train("AdamW", "float32", learning_rate=0.1, beta2=0.5, amsgrad=True, weight_decay=0.3)
    train("Adagrad", learning_rate=0.125)
    train("Adagrad", learning_rate=0.125, epsilon=0.25, initial_accumulator_value=2.0)
    train("Adadelta")
    train("Adadelta", learning_rate=0.5, epsilon=0.125, rho=0.5, grad_clip=Global(1.0))
    train("Adamax", "float32")
    train("Adamax", learning_rate=0.125, beta1=0.5, beta2=0.75, epsilon=0.125, weight_decay=0.5)
    train("RMSProp", "float32", learning_rate=0.01)
    train("RMSProp", learning_rate=0.125, rho=0.5, epsilon=0.125, momentum=0.75, centered=True)
    train("RMSProp", "float32", learning_rate=0.01, groups=[{"centered": True, "rho": 0.5}, {}])
    train("Lamb", "float32")
    train("Lamb", learning_rate=0.125, lamb_weight_decay=0.25, beta1=0.5, beta2=0.75, epsilon=0.125)
    train("Lamb", "float32", learning_rate=0.1, exclude_from_weight_decay_fn=lambda p: True)
    train("Lamb", "float32", learning_rate=0.1, lamb_weight_decay=0.0, always_adapt=True)
    train("LARS", "float32", learning_rate=0.5, momentum=0.9)
    train("LARS", learning_rate=0.5, momentum=0.5, lars_coeff=.25, lars_weight_decay=.5, epsilon=1.)
    train("LARS", "float32", learning_rate=0.1, momentum=0.5, exclude_from_weight_decay=["w_"])
    train("NAdam", "float32")
    train("NAdam", "float32", learning_rate=0.1, beta2=0.75, epsilon=0.1, momentum_decay=2.0)
    train("RAdam", "float32")
    train("RAdam", "float32", learning_rate=0.1, beta2=0.875, epsilon=0.1, weight_decay=0.25)
    train("ASGD")
    train("ASGD", learning_rate=0.125, batch_num=3, weight_decay=0.25)
    train("Rprop", "float32", groups=[{}, {}])
    train("Rprop", groups=[{}, {}], learning_rate_range=(2**-11, 2**-9), etas=(0.25, 1.5))
    descend(learning_rate=0.25, max_iter=4, history_size=3)
    descend(max_iter=5, line_search_fn="strong_wolfe")
    descend(learning_rate=64.0, max_iter=5, max_eval=12, line_search_fn="strong_wolfe")
    descend(learning_rate=0.0078125, max_iter=3, max_eval=20, line_search_fn="strong_wolfe")
    """,
    {"starts": np.random.default_rng(0).normal(size=(5, 3, 7))},
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
