"""Layers, losses and initialisers."""

from sampan.nn import functional, initializer, utils
from sampan.nn.clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from sampan.nn.layer.activation import (
    GELU,
    Hardsigmoid,
    Hardswish,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    ReLU6,
    Sigmoid,
    Silu,
    Softmax,
    Tanh,
)
from sampan.nn.layer.common import Dropout, Flatten, Identity, Linear
from sampan.nn.layer.container import LayerList, Sequential
from sampan.nn.layer.conv import Conv2D
from sampan.nn.layer.layers import Layer
from sampan.nn.layer.loss import CrossEntropyLoss, L1Loss, MSELoss
from sampan.nn.layer.norm import BatchNorm1D, BatchNorm2D
from sampan.nn.layer.pooling import AdaptiveAvgPool2D, AdaptiveMaxPool2D, AvgPool2D, MaxPool2D

__all__ = [
    "GELU",
    "AdaptiveAvgPool2D",
    "AdaptiveMaxPool2D",
    "AvgPool2D",
    "BatchNorm1D",
    "BatchNorm2D",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "Conv2D",
    "CrossEntropyLoss",
    "Dropout",
    "Flatten",
    "Hardsigmoid",
    "Hardswish",
    "Identity",
    "L1Loss",
    "Layer",
    "LayerList",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MSELoss",
    "MaxPool2D",
    "ReLU",
    "ReLU6",
    "Sequential",
    "Sigmoid",
    "Silu",
    "Softmax",
    "Tanh",
    "functional",
    "initializer",
    "utils",
]
