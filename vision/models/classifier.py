"""What the zoo's networks have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from sampan import nn

if TYPE_CHECKING:
    from sampan.vision.transforms import Compose


@dataclass
class Naming:
    """A PyTorch library's paths for our layers, where they differ, and its batch-norm epsilon."""

    paths: Mapping[str, str] = field(default_factory=dict)
    epsilon: float = 1e-5
    # Makes up for a dropout of ours that scales in evaluation.
    head_scale: float = 1.0
    # The paths of their layers that we lack.
    unused: tuple[str, ...] = ()


class ImageClassifier(nn.Layer):
    """The base of the zoo's networks.

    With pretrained weights, `preprocess` is the transform that they expect, and `augment` its
    random counterpart for training. Without, both are None.
    """

    preprocess: Compose | None = None
    augment: Compose | None = None
    # The paths of the linear layers that `num_classes=0` leaves out. The last is the head.
    _top: ClassVar[tuple[str, ...]]
    # The others among them that have an output for each class.
    _auxiliary_heads: ClassVar[tuple[str, ...]] = ()

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        if not hasattr(num_classes, "__index__"):
            raise TypeError(
                f"{type(self).__name__}: expected a whole number for num_classes, but got "
                f"{num_classes!r}"
            )
        self.num_classes = int(num_classes)
        self._labelled: tuple[nn.Layer | None, Sequence[str] | None] = None, None

    def _head_slot(self) -> tuple[nn.Layer, str]:
        # A subclass that leaves out our head may call its own `head`.
        if self.num_classes <= 0:
            return self, "head"
        parent, _, name = self._top[-1].rpartition(".")
        if parent and isinstance(layers := getattr(self, parent), nn.Sequential):
            return layers, list(layers._sub_layers)[-1]
        return self, parent or name

    @property
    def head(self) -> nn.Layer | None:
        """The final layer, which gives the scores, or None. Assign a layer to replace it."""
        parent, name = self._head_slot()
        return parent._sub_layers.get(name)

    @head.setter
    def head(self, layer: nn.Layer) -> None:
        parent, name = self._head_slot()
        parent.add_sublayer(name, layer)

    @property
    def labels(self) -> Sequence[str] | None:
        """The names of the head's classes, if known. They are forgotten when it is replaced."""
        head, labels = self._labelled
        return labels if head is self.head else None

    @labels.setter
    def labels(self, labels: Sequence[str] | None) -> None:
        self._labelled = self.head, labels

    def _namings(self) -> dict[str, Naming]:
        """By library, for those that have this architecture."""
        return {}
