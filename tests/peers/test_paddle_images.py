"""Convolution, pooling and resampling give Paddle's values, shapes, types and gradients.

Left out are the cases that docs/paddle.md lists as differences.
"""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

draw = np.random.default_rng(0).normal
ARRAYS = {
    "line": draw(size=(2, 4, 11)),
    "image": draw(size=(2, 4, 7, 8)),
    "volume": draw(size=(2, 4, 5, 6, 7)),
    "w1": draw(size=(4, 2, 3)),
    "w2": draw(size=(4, 2, 3, 2)),
    "w3": draw(size=(4, 2, 3, 2, 3)),
    "bias": draw(size=4),
    "grid2": 1.2 * draw(size=(2, 3, 5, 2)),
    "grid3": 1.2 * draw(size=(2, 3, 2, 4, 3)),
    "theta2": draw(size=(2, 2, 3)),
    "theta3": draw(size=(2, 3, 4)),
    "columns": draw(size=(2, 12, 12)),
    "mask_": np.arange(42).reshape(1, 1, 6, 7),
}
# Paddle holds steps and powers in float32, even for float64 tensors.
ARRAYS |= {f"{name}32": ARRAYS[name].astype("float32") for name in ("line", "image", "volume")}

PRELUDE = """
paddle.set_default_dtype("float64")

def run(layer, x, *more):
    for i, value in enumerate(layer.parameters()):
        value.set_value(np.sin(i + np.arange(value.numpy().size)).reshape(value.shape))
    layer(x.detach(), *more).sin().sum().backward()
    return [layer(x, *more), *(p.grad.detach().clone() for p in layer.parameters())]

def last(x):
    return x.transpose([0, *range(2, x.ndim), 1])

def spread(weight):
    return paddle.to_tensor(np.round([weight.numpy().std()], 2))
"""

ORACLE = Oracle(
    """
    F.conv1d(line, w1, bias, 2, 1, 2, 2), F.conv1d(line, w1, None, 3, "same", groups=2)
    F.conv1d(line, w1, padding=[1, 2], groups=2), F.conv1d(last(line), w1, bias, [2], [1], 1, 2, "NLC")
    F.conv1d(line, w1, padding=[[0, 0], [0, 0], [2, 0]], groups=2)
    F.conv3d(volume, w3, bias, [2, 1, 3], [1, 0, 2], [2, 1, 1], 2)
    F.conv3d(volume, w3, None, 2, "SAME", groups=2), F.conv3d(volume, w3, None, 1, [0, 3, 1, 0, 2, 1], 1, 2)
    F.conv3d(last(volume), w3, bias, 1, [[0, 0], [1, 2], [0, 1], [1, 0], [0, 0]], 1, 2, "NDHWC")
    F.conv1d_transpose(line, w1, bias, 3, 1, 2, 2, 2), F.conv1d_transpose(line, w1, None, 2, "SAME")
    F.conv1d_transpose(last(line), w1, None, 2, [1, 0], output_size=23, data_format="NLC")
    F.conv2d_transpose(image, w2, bias, [2, 3], [1, 0], [1, 2], [2, 1], 2)
    F.conv2d_transpose(image, w2, None, 2, "SAME"), F.conv2d_transpose(image, w2, None, 1, [0, 1, 2, 1])
    F.conv2d_transpose(last(image), w2, None, 2, output_size=[16, 17], data_format="NHWC")
    F.conv3d_transpose(volume, w3, bias, [2, 1, 2], [1, 0, 1], [1, 0, 0], 2, [2, 1, 1])
    F.conv3d_transpose(volume, w3, None, 4, output_size=[22, 22, 28]), F.conv3d_transpose(volume, w3, None, 2, "SAME")
    F.conv3d_transpose(last(volume), w3, data_format="NDHWC")
    run(nn.Conv1D(4, 6, 3, 2, 1, 2, 2), line) + run(nn.Conv3D(4, 2, (2, 1, 3), 2, 1, bias=False), volume)
    run(nn.Conv1D(4, 2, 3, padding=2, padding_mode="circular"), line)
    run(nn.Conv2D(8, 2, 3, padding=2, padding_mode="reflect", data_format="NHWC"), image)
    run(nn.Conv3D(4, 2, 3, padding=1, padding_mode="replicate"), volume)
    run(nn.Conv1DTranspose(4, 6, 3, 2, 1, 1, 2, 3), line)
    run(nn.Conv2DTranspose(4, 6, 3, 2, 1, 1, 3, 2), image) + run(nn.Conv2DTranspose(4, 2, 2, 2, 0, 1), image, [14, 17])
    run(nn.Conv3DTranspose(4, 6, 2, 2, 1, 1, 3, 2), volume)
    spread(nn.Conv1D(41, 600, 3).weight), spread(nn.Conv3D(46, 60, 3, groups=2).weight)
    spread(nn.Conv2DTranspose(140, 160, 3, groups=2).weight), spread(nn.Conv1DTranspose(130, 140, 3).weight)
    [*nn.MaxPool1D(3, 2, 1, True)(line), F.max_pool1d(line, 2, ceil_mode=True), F.max_pool1d(line, 4, 2, "same")]
    nn.MaxPool3D([2, 3, 3], [1, 2, 3], [1, 0, 1], True)(volume)
    F.max_pool3d(last(volume), 2, ceil_mode=True, data_format="NDHWC"), F.max_pool3d(volume, 3, 2, "SAME")
    F.max_pool3d(volume.detach().floor() + (volume - volume.detach()), 2, 1, return_mask=True)
    nn.AvgPool1D(3, 2, 1, False)(line), F.avg_pool1d(line, 4, 3, [1, 2]), F.avg_pool1d(line, 2, ceil_mode=True)
    nn.AvgPool3D(3, 2, 1, True, False)(volume), F.avg_pool3d(volume, [3, 2, 3], 2, 1, divisor_override=5)
    F.avg_pool3d(last(volume), 2, ceil_mode=True, data_format="NDHWC")
    nn.AdaptiveAvgPool1D(4)(line), nn.AdaptiveAvgPool3D([2, None, 3])(volume)
    F.adaptive_avg_pool3d(last(volume), 3, "NDHWC")
    [*nn.AdaptiveMaxPool1D(4, True)(line), *nn.AdaptiveMaxPool3D([3, None, 2], True)(volume)]
    nn.LPPool1D(2, 3, 2, 1)(line), F.lp_pool1d(last(line).abs(), 3, 2, ceil_mode=True, data_format="NLC")
    nn.LPPool2D(1.5, [3, 2], 2, 1)(image32.abs()), F.lp_pool2d(image32, 1, 2), F.lp_pool2d(image32.abs(), -2, 2)
    F.lp_pool2d(image.detach(), float("inf"), 2)
    [y for x in [image] for u in (0.07, 0.31, 0.62, 0.93) for y in F.fractional_max_pool2d(x, [3, 5], None, u, True)]
    nn.FractionalMaxPool2D([4, 3], [2, 3], 0.83, True)(image)
    [*nn.FractionalMaxPool3D([2, None, 4], None, 0.45, True)(volume), F.fractional_max_pool3d(volume, 3, 2, 0.7)]
    nn.MaxUnPool1D(2, output_size=[2, 4, 11])(*F.max_pool1d(line, 2, return_mask=True))
    nn.MaxUnPool2D(3, 3, 1, output_size=[7, 8])(*F.max_pool2d(image, 3, 3, 1, True))
    nn.MaxUnPool3D([1, 2, 7])(*F.max_pool3d(volume, [1, 2, 7], return_mask=True))
    F.interpolate(image, [11, 5]), F.interpolate(image, None, [1.7, 0.6]), F.interpolate(volume, [7, 4, 9])
    F.interpolate(mask_, [9, 4]), nn.UpsamplingNearest2D(None, 3, "NHWC")(image)
    [F.interpolate(x, [n], None, "linear", *how) for x in [line32] for n in (4, 19) for how in ((), (True,), (False, 1))]
    [F.interpolate(x, [4, 13], None, "bilinear", *how) for x in [image32] for how in ((), (True,), (False, 1))]
    [F.interpolate(x, None, [1.625, 0.75], "bilinear", *how) for x in [image32] for how in ((), (True,), (False, 1))]
    nn.Upsample(None, 1.7, "bilinear", recompute_scale_factor=True)(image32)
    F.interpolate(image32, None, 1.0625, "bilinear"), F.upsample(image32, paddle.to_tensor([9, 3]), mode="BILINEAR")
    nn.UpsamplingBilinear2D([9, 5], data_format="NHWC")(image32), F.interpolate(line32, [5], None, "linear", data_format="NWC")
    [F.interpolate(x, [8, 4, 9], None, "trilinear", *how) for x in [volume32] for how in ((), (True,), (False, 1))]
    F.interpolate(volume32, None, 1.5, "trilinear", data_format="NDHWC")
    [F.interpolate(x, [4, 13], None, "bicubic", how) for x in [image32] for how in (False, True)]
    F.interpolate(image32, None, 1.5, "bicubic", data_format="NHWC")
    [F.interpolate(x, [3, 11], None, mode, how, antialias=True) for x in [image32] for mode in ("bilinear", "bicubic") for how in (False, True)]
    F.interpolate(line, [4], mode="area"), F.interpolate(image, [3, 9], mode="area"), F.interpolate(volume, [2, 3, 4], mode="area")
    [F.grid_sample(x, grid, "bilinear", pad, how) for x, grid in [(image, grid2)] for pad in ("zeros", "border", "reflection") for how in (True, False)]
    [F.grid_sample(x, grid, "nearest", pad, how) for x, grid in [(image, grid2)] for pad in ("zeros", "border", "reflection") for how in (True, False)]
    [F.grid_sample(x, grid, "bilinear", pad, how) for x, grid in [(volume, grid3)] for pad in ("zeros", "border", "reflection") for how in (True, False)]
    F.grid_sample(volume, grid3, "nearest"), F.grid_sample(image, (grid2.detach() * 4).floor() / 4, "nearest", "border", False)
    F.affine_grid(theta2, [2, 1, 3, 5]), F.affine_grid(theta2, paddle.to_tensor([2, 1, 4, 1], "int32"), False)
    F.affine_grid(theta3, [2, 1, 3, 2, 4]), F.affine_grid(theta3, [2, 1, 3, 2, 4], False)
    nn.PixelShuffle(2)(image), F.pixel_shuffle(image, 2, "NHWC")
    nn.PixelUnshuffle(2)(image[:, :, 1:]), F.pixel_unshuffle(image[:, :, 1:], 2, "NHWC")
    nn.ChannelShuffle(2)(image), F.channel_shuffle(image, 4, "NHWC")
    F.temporal_shift(image, 2), F.temporal_shift(image.reshape([8, 2, 4, 7]), 4, 0.3, None, "NHWC")
    nn.Unfold([2, 3], 2, 1, [1, 2])(image), F.unfold(image, 2, 3, [1, 0, 2, 3])
    nn.Fold([4, 6], [2, 3])(columns), F.fold(columns, [5, 7], 2, 2, 1, 2), nn.Fold([5, 7], 2, 2, 1, 2)(columns)
    """,  # noqa: E501
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
