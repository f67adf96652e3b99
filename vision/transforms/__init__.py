"""Transforms of PIL images, [H, W] or [H, W, C] arrays, and [C, H, W] tensors."""

from sampan import aliases
from sampan.vision.transforms import functional
from sampan.vision.transforms.base import BaseTransform
from sampan.vision.transforms.chain import BatchCompose, Compose
from sampan.vision.transforms.colour import (
    BrightnessTransform,
    ColorJitter,
    ContrastTransform,
    Grayscale,
    HueTransform,
    SaturationTransform,
    adjust_brightness,
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    to_grayscale,
)
from sampan.vision.transforms.conversion import (
    Normalize,
    Permute,
    ToTensor,
    Transpose,
    normalize,
    to_tensor,
)
from sampan.vision.transforms.corruption import GaussianNoise, RandomErasing, erase
from sampan.vision.transforms.cropping import (
    CenterCrop,
    CenterCropResize,
    Pad,
    RandomCrop,
    RandomResizedCrop,
    center_crop,
    crop,
    pad,
)
from sampan.vision.transforms.flipping import (
    RandomHorizontalFlip,
    RandomVerticalFlip,
    flip,
    hflip,
    vflip,
)
from sampan.vision.transforms.mixing import CutMix, MixUp
from sampan.vision.transforms.policies import RandAugment, TrivialAugment
from sampan.vision.transforms.resampling import Resize, resize
from sampan.vision.transforms.warping import (
    RandomAffine,
    RandomPerspective,
    RandomRotation,
    affine,
    perspective,
    rotate,
)

__all__ = [
    "BaseTransform",
    "BatchCompose",
    "BrightnessTransform",
    "CenterCrop",
    "CenterCropResize",
    "ColorJitter",
    "Compose",
    "ContrastTransform",
    "CutMix",
    "GaussianNoise",
    "Grayscale",
    "HueTransform",
    "MixUp",
    "Normalize",
    "Pad",
    "Permute",
    "RandAugment",
    "RandomAffine",
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "Resize",
    "SaturationTransform",
    "ToTensor",
    "Transpose",
    "TrivialAugment",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "flip",
    "functional",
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

aliases.install(__name__)
