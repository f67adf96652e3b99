"""Rows for gathers, scatters, padding and the rearrangements. Relatives share a row."""

import itertools

import numpy as np
import scipy.linalg

import sampan
from op_table_rows import ALL, NUMBERS, WIDE, Finite, Fixed, Index, Mask, Refusal, Row
from sampan.nn import functional as F

SOME = (*WIDE, "int32")
UFUNCS = {"add": np.add, "mul": np.multiply, "amax": np.maximum, "amin": np.minimum}


def put(x, index, values, axis, reduce="assign"):
    where = list(np.indices(values.shape, sparse=True))
    where[axis] = index
    result = x.copy()
    if reduce == "assign":
        where = [each.ravel() for each in np.broadcast_arrays(*where)]
        result[tuple(where)] = values.ravel()
    else:
        UFUNCS[reduce].at(result, tuple(where), values)
    return result


def written(x, index, value, add=False):
    result = x.copy()
    if add:
        np.add.at(result, index, value)
    else:
        result[index] = value
    return result


def along(x, index, values):
    return (
        sampan.scatter_add(x, 1, index, values),
        x.clone().scatter_add_(1, index, values),
        x.clone().put_along_axis_(index, values, 1, "amin"),
        sampan.scatter_reduce(x, 1, index, values, "mean"),
        sampan.scatter_reduce(x, 1, index, values, "amax", include_self=False),
    )


def along_reference(x, index, values):
    total = put(x, index, values, 1, "add")
    counts = put(np.ones_like(x), index, np.ones_like(values), 1, "add")
    largest = put(np.where(counts > 1, -np.inf, x), index, values, 1, "amax")
    return total, total, put(x, index, values, 1, "amin"), total / counts, largest


def rows(x, index, values):
    return (
        sampan.scatter(x, index, values),
        sampan.scatter_(x.clone(), index, values),
        sampan.scatter(x, index, values, overwrite=False),
        sampan.index_add(x.T, index, 1, values.T, 2).T,
        sampan.index_add_(x.clone(), index, 0, values),
        sampan.index_fill(x, index, 0, 3),
        sampan.index_fill_(x.clone(), index, 0, values[0, 0]),
        sampan.index_put(x, [index], values, True),
        sampan.index_put_(x.clone(), [index], values[0]),
        sampan.scatter_nd_add(x, index[:, None], values),
        sampan.scatter_nd(index[:, None], values, x.shape),
    )


def rows_reference(x, index, values):
    assigned, added = written(x, index, values), written(x, index, values, True)
    return (
        assigned,
        assigned,
        written(written(x, index, 0), index, values, True),
        written(x, index, 2 * values, True),
        added,
        written(x, index, 3),
        written(x, index, values[0, 0]),
        added,
        written(x, index, values[0]),
        added,
        written(np.zeros_like(x), index, values, True),
    )


def lookups(x, down, across):
    return (
        sampan.gather_nd(x, sampan.stack([down, across[:, 0]], -1)),
        sampan.index_select(x, down, 0),
        sampan.index_sample(x[down], across),
        sampan.take(x, across - 9, "wrap"),
        sampan.multiplex([x[down], -x[down]], down.clip(0, 1)),
        sampan.shard_index(down, x.shape[0] + 2, 2, 1),
    )


def lookups_reference(x, down, across):
    size = (len(x) + 3) // 2
    return (
        x[down, across[:, 0]],
        x[down],
        np.take_along_axis(x[down], across, 1),
        x.take(across - 9, mode="wrap"),
        np.where(down[:, None] > 0, -x[down], x[down]),
        np.where(down // size == 1, down % size, -1),
    )


def masks(x, mask, value):
    return (
        sampan.masked_select(x, mask),
        sampan.masked_fill(x, mask, 2),
        sampan.masked_fill_(x.clone(), mask, 2),
        sampan.masked_scatter(x, mask, value),
        sampan.masked_scatter_(x.clone(), mask, value),
        sampan.argwhere(mask),
        *sampan.nonzero(mask[None], as_tuple=True),
    )


def masks_reference(x, mask, value):
    filled = written(x, (..., mask), 2)
    whole = np.broadcast_to(mask, x.shape)
    spread = written(x, whole, value.ravel()[: whole.sum()])
    return x[whole], filled, filled, spread, spread, np.argwhere(mask), *np.nonzero(mask[None])


def parts(x, value):
    return (
        sampan.slice(x, [1, 2], [-2, 1], [99, -1]),
        sampan.strided_slice(x, [2], [-1], [0], [-2]),
        sampan.narrow(x, 1, -1, 1),
        sampan.crop(x, [-1, 2, -1], [0, 1, 2]),
        sampan.select_scatter(x, value, 1, -1),
        sampan.slice_scatter(x, value[:, None], [1], [0], [4], [2]),
        sampan.unfold(x, 1, 3, 2),
        sampan.as_strided(x.flatten().contiguous(), [x.size // 3, 2], [1, 2]),
        sampan.view(x, [-1]),
        sampan.view_as(x, x.T),
    )


def parts_reference(x, value):
    starts = np.arange(x.size // 3)
    return (
        x[:, -2:, 1:-1],
        x[..., -1:0:-2],
        x[:, -1:],
        x[:, 1:3, 2:],
        written(x, np.s_[:, -1], value),
        written(x, np.s_[:, 0:4:2], value[:, None]),
        np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2],
        x.ravel()[np.stack([starts, starts + 2], 1)],
        x.ravel(),
        x.reshape(x.T.shape),
    )


def diagonals(x, line):
    square = x[:, : x.shape[0]]
    return (
        sampan.diagonal(x, 1, 1, 0),
        sampan.diag(x, -1),
        sampan.diag(line, 1, 7),
        sampan.diagflat(line[None], -2),
        sampan.diag_embed(x[:2], 1, 0, 2),
        sampan.diagonal_scatter(square, line),
        square.fill_diagonal_tensor(line),
        square.clone().fill_diagonal_tensor_(line),
        x.T.clone().fill_diagonal_(5, wrap=True),
        sampan.tril(x, 1),
        sampan.triu(x, -1),
        sampan.tril_(x.clone()),
        sampan.triu_(x.clone(), 2),
        sampan.block_diag([x, line]),
    )


def diagonals_reference(x, line):
    replaced = written(x[:, : len(x)], np.diag_indices(len(x)), line)
    wrapped = x.T.copy()
    np.fill_diagonal(wrapped, 5, wrap=True)
    return (
        np.diagonal(x, 1, 1, 0),
        np.diag(x, -1),
        np.where(np.eye(len(line) + 1, k=1), np.diag(line, 1), 7),
        np.diagflat(line, -2),
        np.stack([np.diag(row, 1) for row in x[:2]], 1),
        *[replaced] * 3,
        wrapped,
        np.tril(x, 1),
        np.triu(x, -1),
        np.tril(x),
        np.triu(x, 2),
        scipy.linalg.block_diag(x, line),
    )


def as_in_numpy(m, x):
    """Functions that NumPy spells the same."""
    line = m.ravel(x)
    return (
        m.flip(x, (0, -1)),
        m.roll(x, (2, -1), (1, 2)),
        m.roll(x, 3),
        m.rot90(x, 3, (2, 1)),
        m.tile(x, (2, 1, 2, 3)),
        m.moveaxis(x, (0, 1), (-1, 0)),
        m.swapaxes(x, 0, -1),
        m.hstack([x, x]),
        m.vstack([line, line]),
        m.dstack([line, line]),
        m.column_stack([line, line]),
        m.atleast_1d(x),
        m.atleast_2d(line),
        m.atleast_3d(line),
        *m.hsplit(x, [1]),
        *m.vsplit(x, [1]),
        *m.dsplit(x, [2, 1]),
        *m.unstack(x, axis=-1)[:2],
    )


def rearrangements(x):
    return as_in_numpy(sampan, x)


def regroupings(x, counts):
    return (
        sampan.repeat_interleave(x, 2, 1),
        sampan.repeat_interleave(x, counts, 1),
        x.repeat(1, 2),
        sampan.unflatten(x, 1, [2, -1]),
        sampan.permute(x, [1, 0]),
        sampan.t(x),
        sampan.expand_as(x[:, :1], x),
        sampan.broadcast_tensors([x[:, :1], counts])[0],
        sampan.chunk(x, 2, 1)[1],
        sampan.unbind(x, 1)[1],
        *sampan.tensor_split(x, 3, 1),
    )


def regroupings_reference(x, counts):
    half = x.shape[1] // 2
    return (
        x.repeat(2, 1),
        x.repeat(counts, 1),
        np.tile(x, 2),
        x.reshape(len(x), 2, half),
        *[x.T] * 2,
        *[np.broadcast_to(x[:, :1], x.shape)] * 2,
        x[:, half:],
        x[:, 1],
        *np.array_split(x, 3, 1),
    )


def rebound(x):
    y = sampan.assign(x)
    sampan.unsqueeze_(y, [0, 1])
    sampan.squeeze_(y, 0)
    sampan.transpose_(y, [2, 0, 1])
    sampan.flatten_(y, 1)
    sampan.t_(y)
    sampan.reshape_(y, [-1])
    return sampan.cast_(y, x.dtype).resize_([x.size + 1])


def spans(x, y):
    return (
        *sampan.meshgrid(x, y, indexing="xy"),
        sampan.cartesian_prod([x, y]),
        sampan.combinations(y, 2),
        sampan.vander(x, 4),
    )


def spans_reference(x, y):
    pairs = np.array(list(itertools.product(x, y))).reshape(-1, 2)
    return *np.meshgrid(x, y), pairs, np.array(list(itertools.combinations(y, 2))), np.vander(x, 4)


def made(x):
    rows, columns = x.shape
    return (
        sampan.eye(rows, columns),
        sampan.linspace(-1, 2, columns),
        sampan.logspace(0, 3, columns, 2),
        sampan.range(1, rows),
        sampan.empty(x.shape),
        sampan.empty_like(x),
        x.new_empty([rows]),
        x.new_zeros([rows]),
        x.new_ones([rows]),
        x.new_full([rows], 3),
        sampan.tril_indices(rows, columns, 1),
        sampan.triu_indices(rows),
        sampan.shape(x),
        sampan.rank(x),
        sampan.numel(x),
        sampan.is_empty(x),
        sampan.to_tensor(sampan.broadcast_shape([rows, 1], [columns])),
        sampan.to_tensor(sampan.broadcast_shapes([rows, 1], [columns], [])),
    )


def made_reference(x):
    rows, columns = x.shape
    return (
        np.eye(rows, columns),
        np.linspace(-1, 2, columns),
        np.logspace(0, 3, columns, base=2),
        np.arange(1.0, rows + 1),
        *[np.zeros(x.shape)] * 2,
        *(np.full(rows, value) for value in (0.0, 0.0, 1.0, 3.0)),
        np.argwhere(np.tri(rows, columns, 1)).T,
        np.argwhere(np.tri(rows).T).T,
        np.array(x.shape),
        np.int32(2),
        x.size,
        x.size == 0,
        *[np.array(x.shape)] * 2,
    )


def borders(x):
    return (
        F.pad(x, [1, 2, 3, 0], value=2),
        F.pad(x, [4, 1, 2, 3], "reflect"),
        F.pad(x, [2, 0, 1, 3], "replicate"),
        F.pad(x, [1, 17, 9, 2], "circular"),
        F.zeropad2d(x, [1, 0, 0, 2], "NHWC"),
    )


def borders_reference(x):
    kept = [(0, 0), (0, 0)]
    return (
        np.pad(x, [*kept, (3, 0), (1, 2)], constant_values=2),
        np.pad(x, [*kept, (2, 3), (4, 1)], "reflect"),
        np.pad(x, [*kept, (1, 3), (2, 0)], "edge"),
        np.pad(x, [*kept, (9, 2), (1, 17)], "wrap"),
        np.pad(x, [(0, 0), (0, 2), (1, 0), (0, 0)]),
    )


def embeddings(weight, ids):
    return F.embedding(ids, weight), F.embedding(ids, weight, padding_idx=0, sparse=True)


def embeddings_reference(weight, ids):
    return weight[ids], np.where(ids[..., None] == 0, 0, weight[ids])


def sparse_step(weight, ids):
    table = weight.detach().clone()
    table.stop_gradient = False
    F.embedding(ids, table, sparse=True).backward()
    sampan.optimizer.SGD(0.5, [table]).step()
    return table.detach()


def other_type(x):
    return x.view("uint8"), x.view("int32").view("float32")


SCATTERED = Index("ncb", "a"), "ncb"
ROWS = [
    Row(sampan.put_along_axis, put, "nab", *SCATTERED, dtypes=ALL, axis=1),
    Row(
        sampan.put_along_axis,
        put,
        "nab",
        Index("1c1", "a", "int32"),
        "ncb",
        dtypes=NUMBERS,
        axis=1,
        reduce="add",
    ),
    Row(
        sampan.put_along_axis,
        put,
        "nab",
        Index("nak", "b"),
        "nak",
        dtypes=SOME,
        axis=-1,
        reduce="mul",
    ),
    Row(
        sampan.put_along_axis, put, "ab", Index("cb", "a"), "cb", dtypes=SOME, axis=0, reduce="amax"
    ),
    Row(along, along_reference, "na", Index("nc", "a"), "nc", dtypes=WIDE),
    Row(rows, rows_reference, "ag", Index("c", "a"), "cg", dtypes=SOME),
    Row(lookups, lookups_reference, "ab", Index("c", "a"), Index("ck", "b"), dtypes=WIDE),
    Row(masks, masks_reference, "nb", Mask("b"), "nb", dtypes=SOME),
    Row(parts, parts_reference, "nhw", "nw", dtypes=WIDE),
    Row(diagonals, diagonals_reference, "hw", "h", dtypes=WIDE),
    Row(rearrangements, lambda x: as_in_numpy(np, x), "nhw", dtypes=WIDE),
    Row(regroupings, regroupings_reference, "nc", Index("c", "k"), dtypes=WIDE),
    Row(rebound, lambda x: np.append(x, 0), "nb", dtypes=WIDE),
    Row(spans, spans_reference, Finite("n"), "h", dtypes=WIDE),
    Row(made, made_reference, Fixed("nh"), dtypes=["float32"]),
    Row(borders, borders_reference, "nghw", dtypes=WIDE),
    Row(
        sparse_step,
        lambda x, ids: written(x, ids, -0.5, True),
        Fixed("ab"),
        Index("n", "a"),
        dtypes=WIDE,
    ),
    Row(embeddings, embeddings_reference, "ab", Index("nc", "a"), dtypes=WIDE),
    Row(
        F.one_hot,
        lambda x, num_classes: np.eye(num_classes)[x],
        Index("na", "k"),
        dtypes=["float32"],
        num_classes=4,
    ),
    Row(
        other_type,
        lambda x: (np.ascontiguousarray(x, "float32").view("uint8"), x),
        Fixed("nb"),
        dtypes=["float32"],
    ),
]

IDS = [2], "int64"
REFUSALS = [
    Refusal(
        lambda x, i: sampan.put_along_axis(x, i * 3, 1, 0),
        [3],
        IDS,
        says="scatter: index 3",
        error=IndexError,
    ),
    Refusal(
        lambda x, i: sampan.put_along_axis(x, i, 1, 0),
        [0],
        IDS,
        says="scatter: empty",
        error=IndexError,
    ),
    Refusal(
        lambda x, i: sampan.put_along_axis(x, i, 1, 0),
        [3],
        [2],
        says="scatter: integers",
        error=TypeError,
    ),
    Refusal(sampan.scatter, [3, 2], IDS, [2, 3], says="scatter: a row for each index"),
    Refusal(sampan.scatter_nd_add, [3, 2], IDS, [2], says="scatter_nd_add: must be []"),
    Refusal(lambda x, i: sampan.index_add(x, i, 0, x), [3], IDS, says="index_add: must be [2]"),
    Refusal(sampan.gather_nd, [3], IDS, says="gather_nd: at most a coordinate"),
    Refusal(sampan.masked_select, [3], [3], says="masked_select: bool", error=TypeError),
    Refusal(sampan.masked_scatter, [3], ([3], "bool"), [2], says="masked_scatter: needs 3"),
    Refusal(sampan.as_strided, [4], says="as_strided: 0 to 4", shape=[3], stride=[2]),
    Refusal(sampan.as_strided, [4], says="as_strided: -1 to 0", shape=[2], stride=[-1]),
    Refusal(lambda x: x.T.T.T.as_strided([1], [1]), [2, 2], says="as_strided: contiguous"),
    Refusal(sampan.unfold, [4], says="unfold: size 5", axis=0, size=5, step=1),
    Refusal(sampan.crop, [4], says="crop: does not lie within", shape=[3], offsets=[2]),
    Refusal(sampan.narrow, [4], says="narrow: no 3 elements", dim=0, start=2, length=3),
    Refusal(sampan.diagonal, [2, 2], says="diagonal: twice", axis2=0),
    Refusal(sampan.tril, [2], says="tril: 2 axes"),
    Refusal(sampan.chunk, [5], says="split: size 5", chunks=2),
    Refusal(sampan.flip, [5], says="flip: twice", axis=[0, -1]),
    Refusal(sampan.tile, [5], says="tile: negative", repeat_times=[-1]),
    Refusal(sampan.unflatten, [5], says="unflatten: [2, -1]", axis=0, shape=[2, -1]),
    Refusal(F.pad, [1, 1, 3], says="pad: too short", pad=[3, 0], mode="reflect"),
    Refusal(F.pad, [1, 1, 3], says="pad: crops more", pad=[-2, -2]),
    Refusal(
        lambda w, i: F.embedding(-i, w),
        [3, 2],
        IDS,
        says="take_along_axis: index -1",
        error=IndexError,
    ),
    Refusal(F.one_hot, IDS, says="take_along_axis: index 1", error=IndexError, num_classes=1),
]
