"""The Transformer and its parts. Inputs are [batch, length, features]."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.framework.checks import checked_count
from sampan.nn.layer.attention import MultiHeadAttention
from sampan.nn.layer.common import Dropout, Linear
from sampan.nn.layer.container import LayerList
from sampan.nn.layer.layers import Layer
from sampan.nn.layer.norm import LayerNorm, activation_named
from sampan.nn.parameter import AttrLike
from sampan.tensor.creation import full
from sampan.tensor.tensor import Tensor

__all__ = [
    "MultiHeadAttention",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

Attrs: TypeAlias = AttrLike | Sequence[AttrLike]


def _each(attrs: Attrs, count: int) -> list[Any]:
    listed = list(attrs) if isinstance(attrs, list | tuple) else [attrs]
    if len(listed) not in (1, count):
        raise ValueError(f"expected 1 or {count} parameter attributes but got {len(listed)}")
    return listed * (count // len(listed))


class _Block(Layer):
    """Some attentions and a feed-forward network, each with a norm, a dropout and a residual."""

    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        config = {key: value for key, value in locals().items() if key not in ("self", "__class__")}
        super().__init__()
        # The layers after the first of a stack are built from this.
        self._config = config
        self.normalize_before = normalize_before
        self.activation = activation_named(type(self).__name__, activation)
        parts = len(self._attentions) + 1
        weights, biases = _each(weight_attr, parts), _each(bias_attr, parts)
        chance = dropout if attn_dropout is None else attn_dropout
        for name, weight, bias in zip(self._attentions, weights, biases, strict=False):
            self.add_sublayer(
                name, MultiHeadAttention(d_model, nhead, chance, weight_attr=weight, bias_attr=bias)
            )
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for part in range(parts):
            self.add_sublayer(f"norm{part + 1}", LayerNorm(d_model, layer_norm_eps))
        for part in range(parts):
            self.add_sublayer(f"dropout{part + 1}", Dropout(dropout))

    def _norm(self, part: int, x: Tensor) -> Tensor:
        normalised: Tensor = getattr(self, f"norm{part}")(x)
        return normalised

    def _enter(self, part: int, x: Tensor) -> Tensor:
        return self._norm(part, x) if self.normalize_before else x

    def _leave(self, part: int, x: Tensor, change: Tensor) -> Tensor:
        x = x + getattr(self, f"dropout{part}")(change)
        return x if self.normalize_before else self._norm(part, x)

    def _attend(
        self, part: int, x: Tensor, memory: Tensor | None, mask: Tensor | None, cache: Any
    ) -> tuple[Tensor, Any]:
        query = self._enter(part, x)
        source = query if memory is None else memory
        result = getattr(self, self._attentions[part - 1])(query, source, source, mask, cache)
        change, cache = (result, None) if cache is None else result
        return self._leave(part, x, change), cache

    def _feed_forward(self, part: int, x: Tensor) -> Tensor:
        hidden = self.activation(self.linear1(self._enter(part, x)))
        return self._leave(part, x, self.linear2(self.dropout(hidden)))


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward network. An attribute may be a list, with one for each.

    The norms come after the residuals, or before the parts with `normalize_before`.
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        src, cache = self._attend(1, src, None, src_mask, cache)
        src = self._feed_forward(2, src)
        return src if cache is None else (src, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """Return an empty cache. A call with a cache also returns the next one."""
        return self.self_attn.gen_cache(src)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the encoder's memory, then a feed-forward network.

    An attribute may be a list, with one for each. The norms are as in `TransformerEncoderLayer`.
    """

    _attentions = ("self_attn", "cross_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        growing, fixed = (None, None) if cache is None else cache
        tgt, growing = self._attend(1, tgt, None, tgt_mask, growing)
        tgt, fixed = self._attend(2, tgt, memory, memory_mask, fixed)
        tgt = self._feed_forward(3, tgt)
        return tgt if cache is None else (tgt, (growing, fixed))

    def gen_cache(self, memory: Tensor) -> tuple[Any, Any]:
        """Return an empty cache and the memory's. A call with those also returns the next pair."""
        fixed = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), fixed


class _Stack(Layer):
    def __init__(self, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.num_layers = checked_count("num_layers", num_layers)
        others = (type(first)(**first._config) for _ in range(num_layers - 1))
        self.layers = LayerList([first, *others])
        self.norm = norm

    def _run(self, x: Tensor, caches: Any, *inputs: Any, **masks: Tensor | None) -> Any:
        later = []
        for depth, layer in enumerate(self.layers):
            if caches is None:
                x = layer(x, *inputs, **masks)
            else:
                x, cache = layer(x, *inputs, **masks, cache=caches[depth])
                later.append(cache)
        x = x if self.norm is None else self.norm(x)
        return x if caches is None else (x, later)


class TransformerEncoder(_Stack):
    """`encoder_layer`, more like it with fresh weights, and then `norm`."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """Return each layer's cache."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """`decoder_layer`, more like it with fresh weights, and then `norm`."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Return each layer's pair of caches or, with `do_zip`, a pair of all layers' caches."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _for_both(attrs: Attrs) -> tuple[list[Any], list[Any]]:
    """The attributes of an encoder's layer and a decoder's."""
    if isinstance(attrs, list | tuple) and len(attrs) == 2:
        attrs = [attrs[0], *attrs]
    three = _each(attrs, 3)
    return three[::2], three


class Transformer(Layer):
    """An encoder and a decoder, each ending in a layer norm.

    An attribute may be a list: for attention and the feed-forward network, or for self-attention,
    attention to the memory and the feed-forward network.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        sizes = d_model, nhead, dim_feedforward
        settings = (*sizes, dropout, activation, attn_dropout, act_dropout, normalize_before)
        weights, biases = _for_both(weight_attr), _for_both(bias_attr)
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*settings, weights[0], biases[0])
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*settings, weights[1], biases[1])
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(d_model))
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        self.d_model = d_model
        self.nhead = nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int) -> Tensor:
        """Return the float mask with which each position sees itself and those before it."""
        return full([length, length], float("-inf")).triu(1)
