"""Scaled dot-product attention."""

from sampan.framework.dtype import DType
from sampan.nn.functional.activation import softmax
from sampan.nn.functional.common import dropout
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.creation import count_to
from sampan.tensor.tensor import Tensor

_BLOCKED = -1e9


def attend(
    op: str, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, p: float
) -> tuple[Tensor, Tensor]:
    """Return the attention of [batch, heads, length, size] operands, and its weights.

    A float mask is added to the scores. In any other, zero blocks. p is the dropout of the weights.
    """
    scores = (query * scale).matmul(key, transpose_y=True)
    dtype = scores.dtype
    if mask is not None:
        sizes = zip(mask.shape[::-1], scores.shape[::-1], strict=False)
        if mask.ndim > 4 or any(own not in (1, wanted) for own, wanted in sizes):
            problem = f"the mask must broadcast to [batch, heads, queries, keys], {scores.shape}"
            raise op_error(op, problem, mask=mask)
        # In float32, since float16 cannot hold a blocked score.
        added = mask if mask.is_floating_point() else (mask == 0).astype(DType.float32) * _BLOCKED
        scores = widened(scores) + added
    weights = dropout(softmax(scores).astype(dtype), p)
    return weights @ value, weights


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return softmax(query @ key.T * scale + attn_mask) @ value for [batch, length, heads, size].

    The batch axis may be left out. The mask broadcasts to [batch, heads, queries, keys]; in a bool
    one True means attend, and a query with no True gives zeros. With `is_causal`, query i sees the
    keys up to i. With `enable_gqa`, runs of query heads may share a key head. The scale is
    1 / sqrt(size) by default.
    """
    op = "scaled_dot_product_attention"
    operands = {"query": query, "key": key, "value": value}
    if backend is not None:
        raise op_error(op, f"there is no choice of backend, such as {backend!r}")
    if (
        query.ndim not in (3, 4)
        or key.shape[:-1] != value.shape[:-1]
        or key.ndim != query.ndim
        or (key.shape[:-3], key.shape[-1]) != (query.shape[:-3], query.shape[-1])
    ):
        raise op_error(op, "expected matching [batch, length, heads, size] inputs", **operands)
    heads, shared = query.shape[-2], key.shape[-2]
    if heads != shared and (not enable_gqa or shared == 0 or heads % shared):
        raise op_error(op, f"{heads} query heads cannot share {shared} key heads", **operands)
    is_batched = query.ndim == 4
    query, key, value = (
        (x if is_batched else x.unsqueeze(0)).transpose([0, 2, 1, 3]) for x in operands.values()
    )
    if heads != shared:
        key, value = (
            x.unsqueeze(2).expand([-1, -1, heads // shared, -1, -1]).flatten(1, 2)
            for x in (key, value)
        )
    mask = attn_mask
    if is_causal:
        seen = count_to(key.shape[2], key) <= count_to(query.shape[2], query).unsqueeze(1)
        if mask is None:
            mask = seen
        else:
            mask = seen.where(mask, float("-inf") if mask.is_floating_point() else False)
    scale = max(query.shape[3], 1) ** -0.5 if scale is None else scale
    result, _ = attend(op, query, key, value, mask, scale, dropout_p if training else 0.0)
    if mask is not None and attn_mask is not None and not mask.is_floating_point():
        result = (mask != 0).any(-1, keepdim=True).where(result, 0)
    result = result.transpose([0, 2, 1, 3])
    return result if is_batched else result[0]


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """`scaled_dot_product_attention` of [batch, length, 3, heads, size]: queries, keys and values.

    The second result stands for the weights, which cannot be asked for.
    """
    if qkv.ndim != 5 or qkv.shape[2] != 3 or return_softmax:
        problem = "expected [batch, length, 3, heads, size], and no return_softmax"
        raise op_error("flash_attn_qkvpacked", problem, qkv=qkv)
    query, key, value = qkv.unbind(2)
    return scaled_dot_product_attention(query, key, value, None, dropout, causal, training), None
