"""The transforms as plain functions."""

from sampan.vision.transforms.colour import (
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    to_grayscale,
)
from sampan.vision.transforms.conversion import normalize, to_tensor
from sampan.vision.transforms.corruption import erase
from sampan.vision.transforms.cropping import center_crop, crop, pad
from sampan.vision.transforms.flipping import flip, hflip, vflip
from sampan.vision.transforms.resampling import resize
from sampan.vision.transforms.warping import affine, perspective, rotate

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "flip",
    "hflip",
    "normalize",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "to_grayscale",
    "to_tensor",
    "vflip",
]
