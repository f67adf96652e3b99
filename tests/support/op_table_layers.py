"""Rows for the norms of single samples, dropout of channels, distances, attention and beams."""

import numpy as np
from scipy.special import softmax

import philox
import sampan
from op_table_rows import SEED, WIDE, Finite, Index, Mask, Refusal, Row
from sampan.nn import functional as F

SINGLE = ("float64", "float32", "bfloat16")


def standardised(x, axes, centres=True, epsilon=1e-5):
    x = x - x.mean(axes, keepdims=True) if centres else x
    return x / np.sqrt(np.square(x).mean(axes, keepdims=True) + epsilon)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, x.shape[-1], weight, bias)


def plain_layer_norm(x):
    return F.layer_norm(x, x.shape[1:])


def rms_norm(x, weight):
    return F.rms_norm(x, x.shape[-1], weight, 0.5)


def group_norm(x, weight, bias):
    return F.group_norm(x, 2, 1e-5, weight, bias)


def by_groups(x, weight, bias):
    groups = x.reshape(len(x), 2, np.prod(x.shape[1:]) // 2)
    return standardised(groups, 2).reshape(x.shape) * weight[:, None, None] + bias[:, None, None]


def local_response(x, size, alpha):
    squares = np.pad(x**2, [(0, 0), (size // 2, (size - 1) // 2), (0, 0)])
    means = np.lib.stride_tricks.sliding_window_view(squares, size, 1).mean(-1)
    return x / (1 + alpha * means) ** 0.75


def length(x, axis, p=2):
    return (np.abs(x) ** p).sum(axis) ** (1 / p)


def cosine(x, y):
    return (x * y).sum(1) / (length(x, 1) * length(y, 1))


def kept(x, axes):
    return philox.uniform([n if i in axes else 1 for i, n in enumerate(x.shape)], SEED) >= 0.25


# A mask follows the order of memory.
def channel_dropouts(x):
    x = x.contiguous()
    return F.dropout1d(x, 0.25), F.dropout2d(x[..., None], 0), F.dropout3d(x[None, None], 1)


def drop_channels(x):
    return np.where(kept(x, [0, 1]), x / 0.75, 0), x[..., None], np.zeros_like(x[None, None])


def saturated(x, axes):
    floor = -1.0507009873554805 * 1.6732632423543772
    mean = 0.25 * floor
    variance = 0.75 + 0.25 * floor**2 - mean**2
    return (np.where(kept(x, axes), x, floor) - mean) / np.sqrt(variance)


def attention(query, key, value, mask=True, is_causal=False):
    key, value = (x.repeat(query.shape[2] // x.shape[2], 2) for x in (key, value))
    scores = np.einsum("nqhd,nkhd->nhqk", query, key) / np.sqrt(query.shape[3])
    seen = mask & np.tri(*scores.shape[2:], dtype=bool) if is_causal else mask
    weights = softmax(np.where(seen, scores, -1e30), -1) * seen
    return np.einsum("nhqk,nkhd->nqhd", weights, value)


def packed_attention(qkv):
    return F.flash_attn_qkvpacked(qkv, causal=True)[0]


def listed_attention(query, key, value, columns):
    """Each query but the first has two places in the list, and the last two are spare."""
    n, heads, length, _ = query.shape
    offset = sampan.to_tensor(np.maximum(2 * np.arange(length + 1) - 2, 0), "int32")
    return F.sparse_attention(
        query, key, value, offset.expand([n, heads, length + 1]), columns.flatten(2)
    )


def listed_attention_by_hand(query, key, value, columns):
    result = np.zeros_like(query)
    for n, head, row in np.ndindex(query.shape[:3]):
        if row:
            seen = columns[n, head, row - 1]
            scores = key[n, head, seen] @ query[n, head, row] / np.sqrt(query.shape[3])
            result[n, head, row] = softmax(scores) @ value[n, head, seen]
    return result


def traced_back(ids, parents):
    paths = np.empty_like(ids)
    for sample, beam in np.ndindex(ids.shape[1:]):
        at = beam
        for time in reversed(range(len(ids))):
            paths[time, sample, beam] = ids[time, sample, at]
            at = parents[time, sample, at]
    return paths


def small(axes):
    return Finite(axes, -1, 1)


ROWS = [
    Row(layer_norm, lambda x, w, b: standardised(x, -1) * w + b, "nab", Finite("b"), "b"),
    Row(plain_layer_norm, lambda x: standardised(x, (1, 2)), "ncb", dtypes=WIDE),
    Row(rms_norm, lambda x, w: standardised(x, -1, False, 0.5) * w, "nab", "b", dtypes=SINGLE),
    Row(group_norm, by_groups, "nchw", Finite("c"), "c", dtypes=SINGLE),
    Row(F.instance_norm, lambda x: standardised(x, 2), "ncw", dtypes=WIDE),
    Row(F.local_response_norm, local_response, Finite("ncw"), dtypes=WIDE, size=4, alpha=0.5),
    Row(F.normalize, lambda x: x / length(x, 1)[:, None], Finite("ncb"), dtypes=WIDE),
    Row(F.cosine_similarity, cosine, Finite("ncb"), Finite("1cb"), dtypes=WIDE),
    Row(
        F.pairwise_distance,
        lambda x, y, p: length(x - y + 1e-6, -1, p),
        *[Finite("nb")] * 2,
        dtypes=WIDE,
        p=3,
    ),
    Row(
        F.bilinear,
        lambda x, y, weight, bias: np.einsum("na,cab,nb->nc", x, weight, y, optimize=True) + bias,
        *map(Finite, ("nh", "nw", "chw", "1c")),
        dtypes=WIDE,
    ),
    Row(channel_dropouts, drop_channels, Finite("ncw"), dtypes=WIDE),
    Row(F.alpha_dropout, lambda x, p: saturated(x, [0, 1]), "nb", dtypes=WIDE, p=0.25),
    Row(F.feature_alpha_dropout, lambda x, p: saturated(x, [0, 1]), "ncw", dtypes=WIDE, p=0.25),
    Row(
        F.scaled_dot_product_attention,
        attention,
        *map(small, ("nh2k", "nw1k", "nw12")),
        Mask("n1hw"),
        dtypes=WIDE,
        is_causal=True,
    ),
    Row(
        packed_attention,
        lambda qkv: attention(*np.moveaxis(qkv, 2, 0), is_causal=True),
        small("nhk2k"),
        dtypes=WIDE,
    ),
    Row(
        listed_attention,
        listed_attention_by_hand,
        *(small("n2hk") for _ in range(3)),
        Index("n2h2", "h", "int32"),
        dtypes=WIDE,
    ),
    Row(
        F.sequence_mask,
        lambda x, maxlen: (np.arange(maxlen) < x[..., None]).astype("int64"),
        Index("na", "h"),
        dtypes=("float32",),
        maxlen=7,
    ),
    Row(F.gather_tree, traced_back, Index("hnc", "b"), Index("hnc", "c"), dtypes=("float32",)),
]

REFUSALS = [
    Refusal(F.layer_norm, [2, 3], says="layer_norm: last axes", normalized_shape=2),
    Refusal(F.layer_norm, [3], says="layer_norm: [1, 3]", normalized_shape=[1, 3]),
    Refusal(F.layer_norm, [3], says="layer_norm: epsilon", normalized_shape=3, epsilon=-1),
    Refusal(layer_norm, [2, 3], [3], [2], says="layer_norm: bias must"),
    Refusal(rms_norm, ([3], "float64"), [3], says="rms_norm: float32", error=TypeError),
    Refusal(plain_layer_norm, ([2, 3], "int32"), says="layer_norm: int32", error=TypeError),
    Refusal(F.group_norm, [2, 3], says="group_norm: 2 groups", num_groups=2),
    Refusal(F.group_norm, [2, 3], says="group_norm: 0 groups", num_groups=0),
    Refusal(F.group_norm, [2], says="group_norm: channel axis", num_groups=1),
    Refusal(F.instance_norm, [2, 3, 4], says="instance_norm: running", use_input_stats=False),
    Refusal(F.local_response_norm, [2, 3, 4], says="local_response_norm: positive", size=0),
    Refusal(F.normalize, [2], says="normalize: axis 1"),
    Refusal(F.dropout2d, [2, 3, 4], says="dropout2d: 4 axes"),
    Refusal(F.dropout, [2], says="dropout: keyword", error=TypeError, axis=True),
    Refusal(F.alpha_dropout, [2], says="alpha_dropout: from 0 to 1", p=2),
    Refusal(
        lambda mask, x: F.scaled_dot_product_attention(x, x, x, mask),
        [2, 3],
        [1, 2, 3, 4],
        says="scaled_dot_product_attention: must broadcast",
    ),
]
