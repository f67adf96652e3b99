"""Gathers, scatters, padding and the rearrangements give Paddle's values and gradients."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

generator = np.random.default_rng(7)
draw = generator.normal
ARRAYS = {
    "x": draw(size=(2, 3, 4)),
    "y": draw(size=(2, 3, 4)),
    "image": draw(size=(2, 3, 4, 5)),
    "volume": draw(size=(1, 3, 4, 3, 5)),
    "table": draw(size=(5, 4)),
    "rows": draw(size=(3, 4)),
    "line": draw(size=4),
    "scalar": np.array(0.7),
    "ties": np.array([5.0, 2, 3, 5, 5, 6]),
    "mask": draw(size=(2, 3, 4)) > 0,
    "index": np.array([2, 0, 2]),
    "distinct": np.array([4, 0, 2]),
    "places": generator.integers(0, 4, (2, 3, 4)),
    "pairs": generator.integers(0, 2, (3, 2, 2)),
    "ids": generator.integers(0, 5, (2, 6)),
}

PRELUDE = """
def trained(make, ahead=False):
    table = paddle.to_tensor(arrays["table"].repeat(4, 0), "float32")
    layer = nn.Embedding(20, 4, sparse=True, weight_attr=nn.initializer.Assign(table.numpy()))
    optimizer = make(layer.parameters())
    if ahead and paddle.__name__ == "sampan":
        # Paddle's sparse Adam counts from two, so ours first takes a step that moves nothing.
        (layer(paddle.to_tensor([0])) * 0).backward()
        optimizer.step()
        optimizer.clear_grad()
    for batches in [[[0, 7, 7, 3]], [[3, 9], [9, 1]], [], [[0, 19]]]:
        for batch in batches:
            layer(paddle.to_tensor(batch)).sin().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return layer.weight.detach()

def renormed(ids, table):
    table = table.detach().clone()
    return F.embedding(ids, table, max_norm=1.5, norm_type=3.0), table
"""

ORACLE = Oracle(
    """
    x.put_along_axis(places, y, 2), x.put_along_axis(places, y, -1, "add")
    x.put_along_axis(places, y, 2, "mul"), x.put_along_axis(places, y, 2, "mul", False)
    x.put_along_axis(places, y, 2, "mean"), x.put_along_axis(places, y, 2, "mean", False)
    x.put_along_axis(places, y, 2, "amax"), x.put_along_axis(places, y, 2, "amin", False)
    x.put_along_axis(places, y, 2, "add", False)
    ties[:3].put_along_axis(index, ties[3:], 0, "amax")
    x.astype("float32").put_along_axis(places[:1, :1, :2], 9.0, 2).detach()
    places.put_along_axis(places, -places, 2, "mean")
    x.detach().put_along_axis(places[:1, :2], y.detach(), 2, "add", broadcast=False)
    x.take_along_axis(places[:1, :2], 2, broadcast=False).detach()
    x.scatter_add(2, places, y), x.scatter_reduce(2, places, y, "prod")
    table.scatter(distinct, rows), table.scatter(distinct[0], line)
    table.scatter(index, rows, False), table.scatter(index, rows).detach()
    x.gather_nd(pairs), x.gather_nd(pairs[0, 0]), x.gather_nd(pairs[..., :1])
    x.scatter_nd_add(pairs[:, 0], rows), paddle.scatter_nd(index[:, None], rows, [5, 4])
    x.index_select(index, 1), rows.index_sample(places[0]), x.take(-places)
    x.take(places * 20 - 30, "wrap"), x.take(places * 20 - 30, "clip")
    table.index_add(index, 0, rows), x.index_fill(index, 2, 3.0)
    table.detach().index_add(index, 0, rows.detach(), 2)
    table.index_put((index,), rows, True), table.index_put((distinct, index), line[:3])
    x.masked_select(mask), x.masked_select(mask[0]), x.masked_fill(mask[0], 2)
    x.masked_scatter(mask, y), places.masked_fill(mask, 2.7)
    [mask.nonzero(), places.argwhere(), *mask.nonzero(as_tuple=True)]
    x.select_scatter(rows, 0, 1), x.slice_scatter(y[..., :2], [2], [0], [4], [2])
    table.diagonal_scatter(line.detach(), -1), table.fill_diagonal_tensor(line[:3].detach(), 1)
    paddle.multiplex([x, y], pairs[0, :, :1].astype("int32"))
    paddle.shard_index(ids[..., None], 5, 2, 1, -7)
    x.tile([2, 1, 1, 3]), x.tile([2]), x.repeat(2, 1, 1), x.flip([0, -1]), x.rot90(3, [2, 1])
    x.roll(5), x.roll([1, -2], [0, 2]), x.rot90(), x.rot90(2)
    x.repeat_interleave(2), x.repeat_interleave(3, -1), x.repeat_interleave(index, 1)
    x.chunk(2, -1) + x.unbind(1) + x.unstack(2) + x.tensor_split(3, 2) + x.tensor_split([1, 3], 2)
    x.hsplit(2) + x.vsplit([1]) + x.dsplit(2)
    paddle.hstack([x, y]), paddle.vstack([line, rows]), paddle.dstack([rows, rows])
    paddle.column_stack([line[:3], rows]), paddle.block_diag([rows, line, scalar])
    x.moveaxis([0, 1], [2, 0]), x.swapaxes(0, 2), x.permute(2, 0, 1), rows.t(), x.ravel()
    x.view([4, -1]), x.view_as(y.T), x.unflatten(2, [-1, 2]), line.expand_as(x)
    x.detach().view("int32"), places.view("uint8")
    x.detach().unfold(2, 2, 1), x.unfold(2, 2, 2), x.unfold(1, 1, 2)
    x.as_strided([3, 2], [5, 1]), x.detach().as_strided([3, 3], [1, 2], 16)
    x.slice([0, 2], [1, -3], [9, -1]), x.strided_slice([1, 2], [0, 3], [3, 0], [2, -1])
    paddle.crop(x, [1, -1, 2], [1, 1, 2]), x.narrow(2, -3, 2)
    x.diagonal(1, 2, 1), rows.diag(1), line.diag(-1, 9), rows.diagflat(1)
    x.diag_embed(-1, 0, 2).detach(), x.tril(1), x.triu(-1), mask.tril()
    table.detach().fill_diagonal_(1, 1), table.detach().tile([3, 1]).fill_diagonal_(2, 0, True)
    paddle.broadcast_tensors([x, line]) + paddle.atleast_3d(scalar, line, rows)
    paddle.atleast_1d(scalar), paddle.atleast_2d(line)
    paddle.shape(x), paddle.rank(x), paddle.numel(x), paddle.is_empty(x)
    paddle.meshgrid(line, rows[:, 0]) + paddle.meshgrid([line, rows[:, 0]], indexing="xy")
    paddle.cartesian_prod([line, rows[:, 0]]), line.combinations(3), line.combinations(2, True)
    line.detach().vander(3), index.vander(increasing=True)
    paddle.eye(3), paddle.eye(2, 4, "int32"), paddle.range(1, 3, 0.5), paddle.range(0, 3)
    paddle.linspace(-1, 2, 7), paddle.linspace(-5, 0.5, 4, "int32"), paddle.linspace(1, 2, 1)
    paddle.logspace(0, 2, 5, 3.0, "float64"), paddle.tril_indices(3, 4, -1), paddle.triu_indices(3)
    paddle.assign(x), paddle.assign([1.5]), paddle.assign(2), paddle.assign(x, y * 1)
    (x * 1).reshape_([4, 6]), (x * 1).unsqueeze_(1), (x * 1).flatten_(1), (x * 1).tril_()
    x.detach().clone().resize_([5, 5], True), x.new_full([2], 3), x.new_zeros([1])
    F.pad(x, [1, 0, 0, 2, 3, 1], value=2), F.pad(x, [1, 0, 0, 2, 3, 1], pad_from_left_axis=False)
    F.pad(x, [1, 2]), F.pad(x, [1, 2], data_format="NLC"), F.pad(image, [1, 2]), F.pad(rows, [0, 2])
    F.pad(x, [3, 1], "reflect"), F.pad(x, [2, 1], "replicate", data_format="NLC")
    F.pad(image, [1, 2, 3, 0], "reflect"), F.pad(image, [1, 2, 2, 0], "circular", 0, "NHWC")
    F.pad(volume, [1, 2, 0, 1, 3, 2], "replicate"), F.pad(x, [6, 9], "circular")
    F.pad(x, [-1, 2], "reflect"), F.pad(x, [-1, 2], "circular"), F.zeropad2d(image, [1, 0, 2, 3])
    nn.Pad1D(2, "reflect")(x), nn.Pad2D([1, 0, 2, 1], value=3)(image), nn.Pad3D(1)(volume)
    nn.ZeroPad1D([1, 2])(x), nn.ZeroPad2D(1, "NHWC")(image), nn.ZeroPad3D(1)(volume)
    nn.ConstantPad1D(1, 2.0)(x), nn.ConstantPad2D(1, 2.0)(image), nn.ConstantPad3D(1, 2.0)(volume)
    nn.ReflectionPad1D(1)(x), nn.ReflectionPad2D(2)(image), nn.ReflectionPad3D(2)(volume)
    nn.ReplicationPad1D(1)(x), nn.ReplicationPad2D(2)(image), nn.ReplicationPad3D(2)(volume)
    nn.CircularPad1D(1)(x), nn.CircularPad2D(2)(image), nn.CircularPad3D(2)(volume)
    nn.Unflatten(2, [2, 2])(x), F.one_hot(ids, 6), F.one_hot(ids)
    F.embedding(ids, table), F.embedding(ids, table, padding_idx=-2)
    F.embedding(ids, table, scale_grad_by_freq=True)
    renormed(ids, table)
    nn.Embedding(5, 4, 1, _weight=table.detach().astype("float32"))(ids)
    trained(lambda p: paddle.optimizer.SGD(0.1, p))
    trained(lambda p: paddle.optimizer.SGD(0.1, p, 0.3))
    trained(lambda p: paddle.optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByGlobalNorm(0.5)))
    trained(lambda p: paddle.optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByNorm(0.5)))
    trained(lambda p: paddle.optimizer.Momentum(0.1, 0.8, p, use_nesterov=True))
    trained(lambda p: paddle.optimizer.Adagrad(0.1, parameters=p, initial_accumulator_value=0.2))
    trained(lambda p: paddle.optimizer.Adam(0.1, 0.8, 0.9, 1e-3, p, lazy_mode=True), ahead=True)
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
