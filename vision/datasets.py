"""The image datasets of `sampan.datasets`, under Paddle's names."""

from sampan.datasets import MNIST, DatasetFolder, FashionMNIST, FashionMNISTSample, load_image

__all__ = ["MNIST", "DatasetFolder", "FashionMNIST", "FashionMNISTSample", "load_image"]
