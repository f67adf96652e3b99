"""A table of vectors for ids."""

from sampan import _engine
from sampan.device.places import PlaceLike, claim
from sampan.framework.checks import checked_count
from sampan.framework.dtype import DTypeLike
from sampan.nn.functional.input import embedding, padding_row
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.tensor import Tensor


class Embedding(Layer):
    """Looks up a row of its weight for each id. `functional.embedding` describes the arguments.

    `_weight` gives the first values, and `_freeze` keeps them. The padding row starts as zeros.

    >>> nn.Embedding(1000, 16)(sampan.to_tensor([[3, 7, 3]])).shape
    [1, 3, 16]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        shape = [
            checked_count("num_embeddings", num_embeddings),
            checked_count("embedding_dim", embedding_dim),
        ]
        self.padding_idx = padding_idx
        self.max_norm = max_norm
        self.norm_type = norm_type
        self.scale_grad_by_freq = scale_grad_by_freq
        self.sparse = sparse
        if _weight is not None and dtype is None:
            dtype = _weight.dtype
        with _engine.DeviceScope(claim(device)):
            self.weight = self.create_parameter(shape, weight_attr, dtype)
        if _weight is not None:
            self.weight.set_value(_weight)
        if _freeze:
            self.weight.trainable = False
        if padding_idx is not None:
            self.weight.detach()[padding_row(padding_idx, num_embeddings)] = 0

    def forward(self, x: Tensor) -> Tensor:
        return embedding(
            x,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.sparse,
            self.scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        return "{}, {}, padding_idx={}, sparse={}".format(
            *self.weight.shape, self.padding_idx, self.sparse
        )
