"""VGG (Simonyan and Zisserman, 2015)."""

from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.pretrained import Pretrained, build

_WIDTHS = (64, 128, 256, 512, 512)
_CONVOLUTIONS_PER_STAGE = {
    11: (1, 1, 2, 2, 2),
    13: (2, 2, 2, 2, 2),
    16: (2, 2, 3, 3, 3),
    19: (2, 2, 4, 4, 4),
}


class VGG(ImageClassifier):
    """Maps images [N, 3, H, W] to scores [N, num_classes], through `features` of 512 channels.

    With `num_classes` 0 or less the three linear layers are left out, and without `with_pool` the
    average to 7 x 7.
    """

    _top = ("classifier.0", "classifier.3", "classifier.6")

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        self.with_pool = with_pool
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(7)
        if num_classes > 0:
            self.classifier = nn.Sequential()
            for inputs in (512 * 7 * 7, 4096):
                self.classifier.extend([nn.Linear(inputs, 4096), nn.ReLU(), nn.Dropout()])
            self.classifier.append(nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.features(x)
        if self.with_pool:
            out = self.avgpool(out)
        if self.num_classes > 0:
            out = self.classifier(sampan.flatten(out, 1))
        return out

    def _namings(self) -> dict[str, Naming]:
        timm = dict(zip(self._top, ["pre_logits.fc1", "pre_logits.fc2", "head.fc"], strict=True))
        return {"timm": Naming(timm), "torchvision": Naming()}


def _network(depth: int, batch_norm: bool, **kwargs: Any) -> VGG:
    features, inputs = nn.Sequential(), 3
    for width, count in zip(_WIDTHS, _CONVOLUTIONS_PER_STAGE[depth], strict=True):
        for _ in range(count):
            features.append(nn.Conv2D(inputs, width, 3, padding=1))
            if batch_norm:
                features.append(nn.BatchNorm2D(width))
            features.append(nn.ReLU())
            inputs = width
        features.append(nn.MaxPool2D(2, 2))
    return VGG(features, **kwargs)


def _vgg(depth: int, pretrained: Pretrained, batch_norm: bool, kwargs: dict[str, Any]) -> VGG:
    name = f"vgg{depth}_bn" if batch_norm else f"vgg{depth}"
    return build(name, partial(_network, depth, batch_norm), pretrained, kwargs)


def vgg11(pretrained: Pretrained = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG-11. `kwargs` go to `VGG`."""
    return _vgg(11, pretrained, batch_norm, kwargs)


def vgg13(pretrained: Pretrained = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG-13. `kwargs` go to `VGG`."""
    return _vgg(13, pretrained, batch_norm, kwargs)


def vgg16(pretrained: Pretrained = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG-16. `kwargs` go to `VGG`."""
    return _vgg(16, pretrained, batch_norm, kwargs)


def vgg19(pretrained: Pretrained = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
    """VGG-19. `kwargs` go to `VGG`."""
    return _vgg(19, pretrained, batch_norm, kwargs)
