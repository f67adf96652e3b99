"""Fashion-MNIST as arrays."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest

FASHION_MNIST = Path(os.environ.get("SAMPAN_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

needs_fashion_mnist = pytest.mark.skipif(
    not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist"
)


def read(prefix, count):
    images, labels = (
        np.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8)
        for name in (f"{prefix}-images-idx3-ubyte.gz", f"{prefix}-labels-idx1-ubyte.gz")
    )
    images = images[16:].reshape(-1, 1, 28, 28)[:count].astype(np.float32) / 127.5 - 1
    return images, labels[8:][:count].astype(np.int64)
