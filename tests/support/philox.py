"""Philox 4x32-10 as Salmon et al. (2011) define it, and the draws that Sampan makes from it."""

import math

import numpy as np

LOW = np.uint64(0xFFFFFFFF)
HALF = np.uint64(32)


def philox(counter, key):
    """Return the four words for a counter of four words, or arrays of them, and a key of two."""
    c0, c1, c2, c3 = (np.asarray(word, "uint64") for word in np.broadcast_arrays(*counter))
    k0, k1 = key
    for _ in range(10):
        first, second = c0 * np.uint64(0xD2511F53), c2 * np.uint64(0xCD9E8D57)
        c0, c2 = (second >> HALF) ^ c1 ^ np.uint64(k0), (first >> HALF) ^ c3 ^ np.uint64(k1)
        c1, c3 = second & LOW, first & LOW
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return np.stack([c0, c1, c2, c3], -1)


def uniform(shape, seed, draw=0, dtype="float32"):
    """Return what the random op numbered `draw` gives after `sampan.seed(seed)`, in float64."""
    count = math.prod(shape)
    counter = np.arange(count // 2 + 1), 0, draw % 2**32, draw >> 32
    words = philox(counter, (seed % 2**32, seed >> 32)).ravel()
    if dtype == "float64":
        values = ((words[::2] << HALF | words[1::2]) >> np.uint64(11)) / 2**53
    else:
        values = (words >> np.uint64(8)) / 2**24
    return values[:count].reshape(shape)
