"""Schedulers give Paddle's rates."""

import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

PRELUDE = """
lr = paddle.optimizer.lr

def rates(scheduler, arguments=[None] * 40):
    found = [scheduler()]
    for argument in arguments:
        scheduler.step(argument)
        found.append(scheduler())
    # Magnified, so that the comparison's absolute tolerance plays no part.
    return paddle.to_tensor(np.array(found, "float64") * 1e6)

METRICS = [2 + float(np.sin(step) / (1 + step)) for step in range(60)]
"""

ORACLE = Oracle(
    """
    rates(lr.NoamDecay(512, 7))
    rates(lr.NoamDecay(0.01, 7, 0.5, 3))
    rates(lr.PiecewiseDecay([3, 6, 9], [0.1, 0.2, 0.3, 0.4]))
    rates(lr.NaturalExpDecay(0.5, 0.1))
    rates(lr.InverseTimeDecay(0.5, 0.1))
    rates(lr.PolynomialDecay(0.5, 20))
    rates(lr.PolynomialDecay(0.5, 7, 0.01, 0.9, True))
    rates(lr.LinearWarmup(0.3, 7, 0.1, 0.5))
    rates(lr.LinearWarmup(lr.CosineAnnealingDecay(0.5, 20), 7, 0, 0.5))
    rates(lr.LinearWarmup(lr.PiecewiseDecay([3, 6], [0.1, 0.2, 0.3]), 7, 0, 0.5))
    rates(lr.LinearWarmup(lr.OneCycleLR(0.5, 40), 7, 0, 0.5))
    rates(lr.ExponentialDecay(0.5, 0.9))
    rates(lr.MultiStepDecay(0.5, [2, 4, 16]))
    rates(lr.StepDecay(0.5, 5, 0.8))
    rates(lr.StepDecay(0.5, 5, 0.8, 11), [3, 20, None, 7])
    rates(lr.LambdaDecay(0.5, lambda step: 0.95**step))
    rates(lr.MultiplicativeDecay(0.5, lambda step: 1 - 0.01 * step))
    rates(lr.ReduceOnPlateau(0.5), METRICS)
    rates(lr.ReduceOnPlateau(0.5, "max", 0.5, 2, 0.01, "abs", 3, 0.01), METRICS)
    rates(lr.ReduceOnPlateau(0.5, "min", 0.5, 0, 0.1, "rel", 1, 0, 0.01), METRICS)
    rates(lr.CosineAnnealingDecay(0.5, 9, 0.01))
    rates(lr.CosineAnnealingDecay(0.5, 9, 0.01), [3, 20, 7])
    rates(lr.CosineAnnealingWarmRestarts(0.5, 7))
    rates(lr.CosineAnnealingWarmRestarts(0.5, 3, 2, 0.01))
    rates(lr.CosineAnnealingWarmRestarts(0.5, 3, 2), [0.5, 2.25, 7.5, None, 12])
    rates(lr.OneCycleLR(0.5, 40))
    rates(lr.OneCycleLR(0.5, 41, 10, 0.01, 0.25, "linear"))
    rates(lr.OneCycleLR(0.5, 40, three_phase=True))
    rates(lr.CyclicLR(0.1, 0.5, 4))
    rates(lr.CyclicLR(0.1, 0.5, 4, 7, "triangular2"))
    rates(lr.CyclicLR(0.1, 0.5, 4, 7, "exp_range", 0.9))
    rates(lr.CyclicLR(0.1, 0.5, 4, scale_fn=lambda cycle: 1 / cycle))
    rates(lr.CyclicLR(0.1, 0.5, 4, scale_fn=lambda step: 0.9**step, scale_mode="iterations"))
    rates(lr.LinearLR(0.5, 9))
    rates(lr.LinearLR(0.5, 9, 1.0, 0.1))
    """,
    {},
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
