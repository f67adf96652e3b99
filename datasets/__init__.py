"""Dataset readers, with their download and cache. `sampan.vision.datasets` re-exports them."""

from sampan.datasets.folder import DatasetFolder
from sampan.datasets.images import load_image
from sampan.datasets.mnist import MNIST, FashionMNIST, FashionMNISTSample

__all__ = ["MNIST", "DatasetFolder", "FashionMNIST", "FashionMNISTSample", "load_image"]
