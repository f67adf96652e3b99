"""Distances as layers."""

from sampan.nn import functional as F
from sampan.nn.layer.configured import Configured
from sampan.tensor.tensor import Tensor


class PairwiseDistance(Configured):
    """The p-norm of the difference of vectors. See `functional.pairwise_distance`."""

    def __init__(
        self, p: float = 2.0, epsilon: float = 1e-6, keepdim: bool = False, name: str | None = None
    ) -> None:
        super().__init__(p=p, epsilon=epsilon, keepdim=keepdim)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return F.pairwise_distance(x, y, *self._settings())
