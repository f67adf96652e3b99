"""Probability distributions over tensors."""

from sampan.distribution.bernoulli import Bernoulli
from sampan.distribution.categorical import Categorical
from sampan.distribution.distribution import Distribution, kl_divergence, register_kl
from sampan.distribution.normal import Normal
from sampan.distribution.uniform import Uniform

__all__ = [
    "Bernoulli",
    "Categorical",
    "Distribution",
    "Normal",
    "Uniform",
    "kl_divergence",
    "register_kl",
]
