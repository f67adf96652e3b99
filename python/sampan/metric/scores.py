"""What a pass's rows of scores, which may be logits or probabilities, say about the classes."""

import numpy as np

from sampan.metric.whole_pass import Array


def are_probabilities(scores: Array) -> bool:
    """Return whether [N] scores lie in [0, 1], and whether [N, C] scores also sum to one."""
    in_range = not ((scores < 0) | (scores > 1)).any()
    # The tolerance is for bfloat16.
    return in_range and (scores.ndim == 1 or not (abs(scores.sum(1) - 1) > 0.01).any())


def probabilities(scores: Array) -> Array:
    """Return [N, C] probabilities as they are, and the softmax of logits."""
    if are_probabilities(scores):
        return scores
    powers: Array = np.exp(scores.astype(np.float64) - scores.max(1, keepdims=True))
    powers /= powers.sum(1, keepdims=True)
    return powers


def ranking(scores: Array) -> Array:
    """Return [N] numbers that rise with the probability of class 1, from [N] or [N, 2] scores."""
    if scores.ndim == 1:
        return scores
    return scores[:, 1] if are_probabilities(scores) else scores[:, 1].astype(float) - scores[:, 0]
