"""Fitting a file's weights to a network, from our own layout or a PyTorch library's."""

from collections.abc import Mapping
from dataclasses import dataclass

from sampan import nn
from sampan.nn.layer.state import _listed
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming

_TORCH_NAMES = {"_mean": "running_mean", "_variance": "running_var"}


@dataclass
class Layout:
    """Reads `state` as written by a PyTorch library with `naming`, or by Sampan or Paddle."""

    network: ImageClassifier
    state: Mapping[str, Tensor]
    naming: Naming | None

    def _key(self, ours: str) -> str:
        if self.naming is None:
            return ours
        path, _, name = ours.rpartition(".")
        return f"{self.naming.paths.get(path, path)}.{_TORCH_NAMES.get(name, name)}"

    def _keys_of(self, *paths: str) -> set[str]:
        return {self._key(f"{path}.{name}") for path in paths for name in ("weight", "bias")}

    def _is_transposed(self, ours: str) -> bool:
        is_linear = ours.removesuffix(".weight") in self.network._top
        return is_linear and self.naming is not None and self.state[self._key(ours)].ndim > 1

    def _value(self, ours: str) -> Tensor:
        value = self.state[self._key(ours)]
        if self.naming is not None and ours == f"{self.network._top[-1]}.weight":
            value = value * self.naming.head_scale
        # timm writes some linear layers as convolutions over the whole image.
        return value.flatten(1).transpose([1, 0]) if self._is_transposed(ours) else value

    def fit(self) -> int:
        """How many of the network's entries are there, in the right shape."""
        return sum(
            self._key(key) in self.state and self._value(key).shape == tensor.shape
            for key, tensor in self.network.state_dict().items()
        )

    def classes(self) -> int | None:
        """The number of classes of the file's head, if it has one."""
        bias = self.state.get(self._key(f"{self.network._top[-1]}.bias"))
        return None if bias is None else bias.size

    def load(self, with_head: bool) -> None:
        """Set all of the network, or all but its head. Every entry of the file must have a use."""
        top = self.network._top
        own = {
            key: tensor
            for key, tensor in self.network.state_dict().items()
            if with_head or key.rpartition(".")[0] not in (top[-1], *self.network._auxiliary_heads)
        }
        known = {*map(self._key, own), *self._keys_of(*top)}
        unused = () if self.naming is None else self.naming.unused
        values = {key: self._value(key) for key in own if self._key(key) in self.state}
        problems = {
            "it lacks": [self._key(key) for key in own if key not in values],
            "the network has no place for": [
                key
                for key in self.state
                if key not in known
                and not key.endswith(".num_batches_tracked")
                and not key.startswith(unused)
            ],
            "the shapes differ in": [
                f"{self._key(key)} ({value.shape}, where the network has {own[key].shape})"
                for key, value in values.items()
                if value.shape != own[key].shape
            ],
        }
        if any(problems.values()):
            raise ValueError(
                "; ".join(
                    f"{problem} {_listed(keys)}" for problem, keys in problems.items() if keys
                )
            )
        for key, value in values.items():
            own[key].set_value(value)
        if self.naming is not None:
            _fold_epsilon(self.network, self.naming.epsilon)


def _fold_epsilon(network: nn.Layer, epsilon: float) -> None:
    """Rescale batch norms that were trained with `epsilon`, to give the same outputs with theirs.

    Changing the layers' epsilon would be lost in a state dict.
    """
    for layer in network.sublayers():
        if isinstance(layer, nn.BatchNorm2D) and layer._epsilon != epsilon:
            ratio = (layer._variance + layer._epsilon) / (layer._variance + epsilon)
            layer.weight.set_value(layer.weight.detach() * ratio.sqrt())


def find_layout(network: ImageClassifier, state: Mapping[str, Tensor]) -> Layout:
    """The layout in which most fits. The whole file decides, as a square matrix alone cannot."""
    layouts = [Layout(network, state, naming) for naming in [None, *network._namings().values()]]
    return max(layouts, key=Layout.fit)
