"""Attention to listed keys only."""

import math

from sampan.nn.functional.padding import pad
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.creation import count_to
from sampan.tensor.sorting import searchsorted
from sampan.tensor.tensor import Tensor


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attend within [batch, heads, length, size], at a cost that grows with the listed pairs.

    In each head, query i sees the keys `columns[offset[i]:offset[i + 1]]`, but for those with a
    zero in `key_padding_mask` [batch, length] or `attn_mask` [length, length]. If it sees none, it
    gives zeros.

    >>> x = sampan.to_tensor([[[[1.0], [2.0]]]])
    >>> offset, columns = sampan.to_tensor([[[0, 1, 1]]]), sampan.to_tensor([[[1]]])
    >>> F.sparse_attention(x, x, x, offset, columns).tolist()
    [[[[2.0], [0.0]]]]
    """
    op, offset, columns = "sparse_attention", sparse_csr_offset, sparse_csr_columns
    if query.ndim != 4 or not query.shape == key.shape == value.shape:
        problem = "expected three tensors of one shape, [batch, heads, length, size]"
        raise op_error(op, problem, query=query, key=key, value=value)
    batch, heads, length, size = query.shape
    if offset.shape != [batch, heads, length + 1] or columns.shape[:-1] != [batch, heads]:
        problem = "expected offsets [batch, heads, length + 1] and columns [batch, heads, pairs]"
        raise op_error(op, problem, query=query, offset=offset, columns=columns)
    if offset.is_floating_point() or columns.is_floating_point():
        raise op_error(op, "offsets and columns must be integers", TypeError, offset=offset)
    for mask, shape in (key_padding_mask, [batch, length]), (attn_mask, [length, length]):
        if mask is not None and mask.shape != shape:
            raise op_error(op, f"expected a mask of the shape {shape}", mask=mask)

    # Pairs outside the offsets, and masked ones, go to a spare last row.
    places = count_to(columns.shape[2], query).expand(columns.shape)
    rows = searchsorted(offset, places, right=True) - 1
    is_seen = (rows >= 0) & (rows < length)
    rows, columns = rows * is_seen, columns * is_seen
    if key_padding_mask is not None:
        is_seen &= key_padding_mask.unsqueeze(1).take_along_axis(columns, 2) != 0
    if attn_mask is not None:
        is_seen &= attn_mask[rows, columns] != 0
    rows, columns = is_seen.where(rows, length).unsqueeze(3), columns.unsqueeze(3)

    queries = pad(widened(query), [0, 0, 0, 1]).take_along_axis(rows, 2)
    scores = (queries * key.take_along_axis(columns, 2)).sum(3, keepdim=True) / math.sqrt(size)
    blank = scores.new_zeros([batch, heads, length + 1, 1])
    highest = (blank - math.inf).put_along_axis(rows, scores.detach(), 2, "amax")
    weights = (scores - highest.take_along_axis(rows, 2)).exp()
    weights = weights / blank.put_along_axis(rows, weights, 2, "add").take_along_axis(rows, 2)
    terms = weights * value.take_along_axis(columns, 2)
    sums = blank.tile([size]).put_along_axis(rows, terms, 2, "add")
    return sums[:, :, :length].astype(query.dtype)
