"""The transforms as plain functions."""

from sampan.vision.transforms.conversion import normalize, to_tensor
from sampan.vision.transforms.cropping import center_crop, crop, pad
from sampan.vision.transforms.flipping import hflip, vflip
from sampan.vision.transforms.resampling import resize

__all__ = ["center_crop", "crop", "hflip", "normalize", "pad", "resize", "to_tensor", "vflip"]
