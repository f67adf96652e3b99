"""Seeded random convolutional networks, written with whatever might get in the way of fusion."""

import random

import numpy as np

import sampan
from sampan.nn import functional


class Network:
    """One training step. Unless `fuses_statistics`, a copy keeps them out of each convolution."""

    def __init__(self, seed, fuses_statistics):
        self.choices = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.fuses_statistics = fuses_statistics
        self.dtype = self.choices.choice(["float32"] * 5 + ["float64"])
        self.channels = self.choices.choice([3, 6, 8, 16, 21])
        self.hostility = self.choices.choice([0, 0.05, 0.2])
        self.leaves, self.held, self.reads, self.terms = [], [], [], []
        # What may be overwritten without changing a tensor that a gradient reads.
        self.writable = []

    def run(self):
        """Return everything that the step lets its user see."""
        batch, width = self.choices.choice([(2, 9), (2, 8), (1, 12), (33, 6)])
        x = self.leaf([batch, self.channels, self.choices.randint(6, 11), width])
        for _ in range(self.choices.randint(1, 4)):
            x = self.choices.choice([self.unit, self.unit, self.block, self.pooled])(x)
        loss = sum((term * self.fresh(term.shape)).sum() for term in [x, *self.terms])
        del x
        self.terms.clear()
        for _ in range(self.choices.choice([0, 0, 1, 2])):
            self.reads.append((loss * 2).numpy())
            self.interfere()
        if not loss.stop_gradient:
            loss.backward()
        self.interfere()
        return self.held + [leaf.grad for leaf in self.leaves if leaf.grad is not None]

    def chance(self, probability):
        return self.choices.random() < probability

    def fresh(self, shape, low=-1.0, high=1.0):
        return sampan.to_tensor(self.numbers.uniform(low, high, shape).astype(self.dtype))

    def leaf(self, shape, low=-1.0, high=1.0):
        tensor = self.fresh(shape, low, high)
        tensor.stop_gradient = self.chance(0.2)
        self.leaves.append(tensor)
        return tensor

    def interfere(self):
        if self.writable and self.chance(2 * self.hostility):
            with sampan.no_grad():
                self.choices.choice(self.writable).scale_(0.5, 0.25)
        if self.held and self.chance(self.hostility):
            self.reads.append(self.choices.choice(self.held).numpy())

    def exposed(self, x, is_writable=False):
        if is_writable and self.chance(self.hostility):
            x[:, ::2] = 0.5
        if self.chance(self.hostility):
            self.held.append(x if self.chance(0.5) else x.detach()[1:])
        if self.chance(self.hostility):
            self.terms.append(x)
        if self.chance(self.hostility / 2):
            self.reads.append(x.numpy())
        self.interfere()
        return x

    def convolved(self, x):
        size, groups = self.choices.choice([(1, 1), (3, 1), (3, self.channels)])
        fan_in = self.channels // groups
        bound = 2 / size / fan_in**0.5
        weight = self.leaf([self.channels, fan_in, size, size], -bound, bound)
        bias = self.leaf([self.channels]) if self.chance(0.3) else None
        return self.exposed(functional.conv2d(x, weight, bias, 1, size // 2, groups=groups), True)

    def normalized(self, x):
        if self.chance(0.2):
            return x
        shape, training = [self.channels], self.chance(0.7)
        running = self.fresh(shape), self.fresh(shape, 0.5, 2)
        weight, bias = self.leaf(shape, -4, 4), self.leaf(shape)
        if training and not self.fuses_statistics:
            x = x.clone()
        y = functional.batch_norm(x, *running, weight, bias, training, epsilon=0.1)
        self.held += running
        self.writable += [bias, running[0]]
        if y.stop_gradient and not self.terms and self.chance(self.hostility):
            x.scale_(2.0)
        return self.exposed(y, True)

    def activated(self, x):
        activation = self.choices.choice([functional.relu, functional.relu6, None])
        return self.exposed(activation(x)) if activation else x

    def unit(self, x):
        return self.activated(self.normalized(self.convolved(x)))

    def block(self, x):
        branch = self.normalized(self.convolved(self.unit(x) if self.chance(0.7) else x))
        if self.chance(0.3):
            x = self.normalized(self.convolved(x))
        return self.activated(self.exposed(x + branch if self.chance(0.5) else branch + x, True))

    def pooled(self, x):
        x = self.unit(x)
        size, stride, padding = self.choices.choice([(2, 2, 0), (3, 2, 1), (3, 1, 1), (2, 3, 1)])
        if min(x.shape[2:]) < 3:
            return x
        x, positions = functional.max_pool2d(x, size, stride, padding, return_mask=True)
        if self.chance(self.hostility):
            self.held.append(positions)
        return self.exposed(x, True)
