"""The image datasets of `sampan.datasets`, under Paddle's names."""

from sampan.datasets import (
    MNIST,
    VOC2012,
    Cifar10,
    Cifar100,
    COCODetection,
    DatasetFolder,
    FashionMNIST,
    FashionMNISTSample,
    Flowers,
    ImageFolder,
    ImageTable,
    VOCDetection,
)

__all__ = [
    "MNIST",
    "VOC2012",
    "COCODetection",
    "Cifar10",
    "Cifar100",
    "DatasetFolder",
    "FashionMNIST",
    "FashionMNISTSample",
    "Flowers",
    "ImageFolder",
    "ImageTable",
    "VOCDetection",
]
