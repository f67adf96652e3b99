"""Losses with weights of their own, which stand in for a last layer with very many classes."""

from collections.abc import Sequence
from itertools import pairwise

from sampan.framework.checks import checked, checked_count
from sampan.nn import functional as F
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.manipulation import concat
from sampan.tensor.tensor import Tensor


class HSigmoidLoss(Layer):
    """Hierarchical softmax; see `hsigmoid_loss`.

    With `is_custom`, `forward` takes the paths, and `num_classes` counts the tree's inner nodes.
    """

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_classes = checked_count("num_classes", num_classes, 1 if is_custom else 2)
        self._is_custom = is_custom
        self._is_sparse = is_sparse
        nodes = num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        if self._is_custom and path_table is None:
            raise ValueError("an HSigmoidLoss with is_custom=True needs path_table and path_code")
        weights, paths = (self.weight, self.bias), (path_table, path_code)
        return F.hsigmoid_loss(input, label, self._num_classes, *weights, *paths, self._is_sparse)


class AdaptiveLogSoftmaxWithLoss(Layer):
    """Adaptive softmax (Grave et al., 2017), for classes in falling order of frequency.

    `cutoffs` splits them into a head and clusters, each with `div_value` times fewer features than
    the one before. `forward` gives each label's log-probability, and the loss.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = [checked_count("a cutoff", cutoff) for cutoff in [*cutoffs, n_classes]]
        sizes = [high - low for low, high in pairwise(self.cutoffs)]
        if not sizes or min(sizes) < 1 or checked("div_value", div_value) == 0:
            raise ValueError(
                f"cutoffs must rise and stay below {n_classes}, and div_value must be positive, "
                f"but they are {cutoffs} and {div_value}"
            )
        self.div_value = div_value
        self.shortlist_size = self.cutoffs[0]
        self.n_clusters = len(sizes)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        bias_attr = bias_attr if head_bias else False
        self.head_bias = self.create_parameter([self.head_size], bias_attr, is_bias=True)
        for number, size in enumerate(sizes):
            width = max(int(in_features // div_value ** (number + 1)), 1)
            for part, shape in enumerate([[in_features, width], [width, size]]):
                setattr(self, f"tail_{number}_{part}", self.create_parameter(shape, weight_attr))

    @property
    def tail_weights(self) -> list[list[Tensor]]:
        """The two matrices of each cluster."""
        clusters = range(self.n_clusters)
        return [[getattr(self, f"tail_{number}_{part}") for part in (0, 1)] for number in clusters]

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return F.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probabilities of all the classes."""
        head = F.log_softmax(F.linear(input, self.head_weight, self.head_bias))
        parts = head.split([self.shortlist_size, *[1] * self.n_clusters], -1)
        for number, (narrow, wide) in enumerate(self.tail_weights, 1):
            parts[number] = parts[number] + F.log_softmax(F.linear(F.linear(input, narrow), wide))
        return concat(parts, -1)

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest class of each row."""
        return self.log_prob(input).argmax(-1)
