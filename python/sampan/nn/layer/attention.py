"""Attention with several heads."""

from __future__ import annotations

from typing import Any, NamedTuple

from sampan.device.places import beside
from sampan.nn.functional.sdpa import attend
from sampan.nn.layer.common import Linear
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import zeros
from sampan.tensor.manipulation import concat
from sampan.tensor.tensor import Tensor


class MultiHeadAttention(Layer):
    """Attention over [batch, length, features]. The key and the value default to the query.

    A mask broadcasts to [batch, heads, queries, keys]. A float one is added to the scores, and in
    any other True or 1 means attend. A call returns the output, then the weights with
    `need_weights`, then the new cache if it was given one.
    """

    class Cache(NamedTuple):
        """The keys and values so far, as [batch, heads, length, size]. Each call adds its own."""

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Keys and values that every call uses in place of its own."""

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(
                f"MultiHeadAttention: {embed_dim} features do not make {num_heads} heads"
            )
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.need_weights = need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, projection: Layer, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise op_error("MultiHeadAttention", "expected [batch, length, features]", input=x)
        projected: Tensor = projection(x)
        return projected.reshape([0, 0, self.num_heads, self.head_dim]).transpose([0, 2, 1, 3])

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Return the projected key and value, as [batch, heads, length, size]."""
        return self._heads(self.k_proj, key), self._heads(self.v_proj, value)

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """Make a `StaticCache` by projecting the key and the value, or else a `Cache`.

        That starts with the key and the value as they are or, with no value, empty.
        """
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        with beside(key):
            empty = zeros([len(key), self.num_heads, 0, self.head_dim], key.dtype)
        return self.Cache(empty, empty)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        queries = self._heads(self.q_proj, query)
        if isinstance(cache, self.StaticCache):
            keys, values = cache
        else:
            keys, values = self.compute_kv(
                query if key is None else key, query if value is None else value
            )
            if cache is not None:
                keys, values = cache = self.Cache(
                    concat([cache.k.astype(keys.dtype), keys], 2),
                    concat([cache.v.astype(values.dtype), values], 2),
                )
        settings = self.head_dim**-0.5, self.dropout if self.training else 0.0
        mixed, weights = attend("MultiHeadAttention", queries, keys, values, attn_mask, *settings)
        output = self.out_proj(mixed.transpose([0, 2, 1, 3]).flatten(2))
        extras = [weights] * self.need_weights + [cache] * (cache is not None)
        return (output, *extras) if extras else output
