"""Transforms of PIL images, [H, W] or [H, W, C] arrays, and [C, H, W] tensors."""

from sampan.vision.transforms import functional
from sampan.vision.transforms.base import BaseTransform, Compose
from sampan.vision.transforms.conversion import Normalize, ToTensor, Transpose, normalize, to_tensor
from sampan.vision.transforms.cropping import (
    CenterCrop,
    RandomCrop,
    RandomResizedCrop,
    center_crop,
    crop,
    pad,
)
from sampan.vision.transforms.flipping import RandomHorizontalFlip, RandomVerticalFlip, hflip, vflip
from sampan.vision.transforms.resampling import Resize, resize

__all__ = [
    "BaseTransform",
    "CenterCrop",
    "Compose",
    "Normalize",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToTensor",
    "Transpose",
    "center_crop",
    "crop",
    "functional",
    "hflip",
    "normalize",
    "pad",
    "resize",
    "to_tensor",
    "vflip",
]
