"""Rows for convolution and pooling of lines and volumes, and for resampling."""

import functools
import itertools

import numpy as np
from scipy import ndimage

import sampan
from op_table_nn import spans
from op_table_rows import WIDE, Finite, Refusal, Row
from sampan.nn import functional as F


def taps(kernel, counts, stride, dilation=1):
    """Yield each tap of a kernel, and the index of the padded elements that it meets."""
    for tap in np.ndindex(*kernel):
        steps = zip(np.multiply(tap, dilation), counts, strict=True)
        yield tap, (..., *(slice(at, at + (n - 1) * stride + 1, stride) for at, n in steps))


def ungrouped(weight, groups):
    whole = np.zeros([weight.shape[0], weight.shape[1] * groups, *weight.shape[2:]])
    for group, rows in enumerate(np.split(whole, groups)):
        np.split(rows, groups, 1)[group][:] = np.split(weight, groups)[group]
    return whole


def padded(x, padding):
    return np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * (x.ndim - 2))


def cropped(x, padding):
    return x[(..., *(slice(padding, size - padding) for size in x.shape[2:]))]


def convolve(x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1):
    x, weight, kernel = padded(x, padding), ungrouped(weight, groups), np.array(weight.shape[2:])
    counts = (x.shape[2:] - (kernel - 1) * dilation - 1) // stride + 1
    terms = (
        np.tensordot(x[met], weight[(..., *tap)], (1, 1))
        for tap, met in taps(kernel, counts, stride, dilation)
    )
    return np.moveaxis(sum(terms) + bias, -1, 1)


def scatter(x, weight, bias=0, stride=1, padding=0, output_padding=0, dilation=1, groups=1):
    weight, kernel = ungrouped(weight, groups), np.array(weight.shape[2:])
    sizes = (np.array(x.shape[2:]) - 1) * stride + (kernel - 1) * dilation + 1 + output_padding
    result = np.zeros([len(x), weight.shape[1], *sizes])
    for tap, met in taps(kernel, x.shape[2:], stride, dilation):
        result[met] += np.moveaxis(np.tensordot(x, weight[(..., *tap)], (1, 0)), -1, 1)
    return cropped(result, padding) + np.reshape(bias, [-1] + [1] * len(kernel))


def pool(x, combine, bounds):
    """Call `combine(values, their flat places, the padded count)` for each window."""
    places = np.arange(np.prod(x.shape[2:])).reshape(x.shape[2:])
    flat, results = x.reshape(*x.shape[:2], places.size), []
    for window in itertools.product(*bounds):
        inside = places[tuple(slice(max(start, 0), stop) for start, stop in window)].ravel()
        results.append(combine(flat[..., inside], inside, np.prod(np.diff(window))))
    return np.stack(results, -1).reshape(*x.shape[:2], *map(len, bounds))


def regular(x, **geometry):
    return [spans(size, **geometry) for size in x.shape[2:]]


def max_pool(x, return_mask=False, bounds=None, **geometry):
    bounds = bounds or regular(x, **geometry)
    values = pool(x, lambda window, *_: window.max(-1), bounds)
    if not return_mask:
        return values
    return values, pool(x, lambda window, at, _: at[window.argmax(-1)], bounds).astype("int32")


def avg_pool(x, exclusive=True, **geometry):
    def mean(window, inside, count):
        return window.sum(-1) / (inside.size if exclusive else count)

    return pool(x, mean, regular(x, **geometry))


def lp_pool(x, norm_type, **geometry):
    return pool(x, lambda window, *_: np.linalg.norm(window, norm_type, -1), regular(x, **geometry))


def fractional(x, output_size, kernel_size, random_u, return_mask=False):
    bounds = []
    for size in x.shape[2:]:
        points = (np.arange(output_size) + random_u) * (size - kernel_size) / (output_size - 1)
        bounds.append([(at, at + kernel_size) for at in points.astype(int) - int(points[0])])
    return max_pool(x, return_mask, bounds)


def unpool(x):
    rank = x.ndim - 2
    pooled = getattr(F, f"max_pool{rank}d")(x, 2, return_mask=True)
    return getattr(F, f"max_unpool{rank}d")(*pooled, 2, output_size=x.shape)


def only_maxima(x):
    values, places = max_pool(x, True, kernel_size=2)
    result = np.zeros([*x.shape[:2], np.prod(x.shape[2:])])
    flat = (*x.shape[:2], np.prod(values.shape[2:]))
    np.put_along_axis(result, places.reshape(flat), values.reshape(flat), 2)
    return result.reshape(x.shape)


def resize(x, size=None, scale_factor=None, mode="nearest", align_corners=False):
    for axis, own in list(enumerate(x.shape))[2:]:
        output = size or int(own * scale_factor)
        step = own / size if size else 1 / scale_factor
        if mode == "nearest":
            x = x.take((np.arange(output) * step).astype(int), axis)
            continue
        points = (np.arange(output) + 0.5) * step - 0.5
        points = np.linspace(0, own - 1, output) if align_corners else points
        matrix = [np.interp(points, np.arange(own), unit) for unit in np.eye(own)]
        x = np.moveaxis(np.tensordot(x, matrix, (axis, 0)), -1, axis)
    return x


def sample(x, grid):
    result = np.zeros([*x.shape[:2], *grid.shape[1:-1]])
    for i, channel in np.ndindex(*x.shape[:2]):
        points = np.moveaxis((grid[i, ..., ::-1] + 1) / 2 * (np.array(x.shape[2:]) - 1), -1, 0)
        result[i, channel] = ndimage.map_coordinates(
            x[i, channel], points, None, 1, "grid-constant"
        )
    return result


def affine_grid(theta):
    return F.affine_grid(theta, [theta.shape[0], 1, 3, 5])


def mapped_points(theta):
    points = np.stack([*np.meshgrid(np.linspace(-1, 1, 5), [-1, 0, 1]), np.ones((3, 5))], -1)
    return np.einsum("nij,hwj->nhwi", theta, points)


def shuffles(x):
    wide = F.pixel_shuffle(sampan.concat([x, x * 2, x * 4, -x], 1), 2)
    return wide, F.channel_shuffle(F.pixel_unshuffle(wide[..., 1:-1, 1:-1], 2), 2)


def shuffled(x):
    stacked = np.concatenate([x, x * 2, x * 4, -x], 1)
    wide = np.zeros([*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]])
    deep, mixed = np.zeros((2, *stacked[..., 1:, 1:].shape))
    for row, column in np.ndindex(2, 2):
        wide[..., row::2, column::2] = stacked[:, 2 * row + column :: 4]
    for row, column in np.ndindex(2, 2):
        deep[:, 2 * row + column :: 4] = wide[..., 1:-1, 1:-1][..., row::2, column::2]
    mixed[:, ::2], mixed[:, 1::2] = np.split(deep, 2, 1)
    return wide, mixed


def shift(x, seg_num):
    result, share = x.copy(), x.shape[1] // 4
    for frame in range(len(x)):
        result[frame, :share] = x[frame - 1, :share] if frame % seg_num else 0
        later = slice(share, x.shape[1] // 2)
        result[frame, later] = x[frame + 1, later] if (frame + 1) % seg_num else 0
    return result


def unfold_and_fold(x):
    columns = F.unfold(x, [2, 3], 2, 1)
    return columns, F.fold(columns, x.shape[2:], [2, 3], 2, 1)


def columns_and_sums(x):
    whole = padded(x, 1)
    counts = (np.array(whole.shape[2:]) - (2, 3)) // 2 + 1
    sums, windows = np.zeros_like(whole), [met for _, met in taps((2, 3), counts, 2)]
    for met in windows:
        sums[met] += whole[met]
    columns = np.stack([whole[met] for met in windows], 2)
    return columns.reshape(len(x), 6 * x.shape[1], counts.prod()), cropped(sums, 1)


composed = functools.partial(Row, dtypes=WIDE)
LINES, IMAGES, VOLUMES = Finite("ncw"), Finite("n2hw"), Finite("n2kkw")
WINDOW = {"kernel_size": 3, "stride": 2, "padding": 1}
ROWS = [
    composed(F.conv1d, convolve, LINES, Finite("cgk"), "c", padding=2, dilation=2, groups=2),
    composed(
        F.conv3d, convolve, Finite("nckkw"), Finite("2g2k2"), "2", stride=2, padding=1, groups=2
    ),
    composed(F.conv1d_transpose, scatter, LINES, Finite("cg2"), stride=3, output_padding=2),
    Row(F.conv2d_transpose, scatter, Finite("nchw"), Finite("cg22"), "g", stride=2),
    composed(F.conv3d_transpose, scatter, VOLUMES, Finite("22k2k"), stride=2, padding=1, groups=2),
    composed(F.max_pool1d, max_pool, "ncw", kernel_size=2, ceil_mode=True),
    composed(F.max_pool3d, max_pool, VOLUMES, return_mask=True, **WINDOW),
    composed(F.avg_pool1d, avg_pool, "ncw", **WINDOW),
    composed(F.avg_pool3d, avg_pool, "n2kkw", exclusive=False, **WINDOW),
    composed(F.adaptive_max_pool1d, max_pool, LINES, output_size=3, return_mask=True),
    composed(F.adaptive_max_pool3d, max_pool, "n2kkw", output_size=2),
    composed(F.adaptive_avg_pool1d, avg_pool, "ncw", output_size=3),
    composed(F.adaptive_avg_pool3d, avg_pool, "n2kkw", output_size=2),
    composed(F.lp_pool1d, lp_pool, "ncw", norm_type=2, **WINDOW),
    composed(F.lp_pool2d, lp_pool, IMAGES, norm_type=4, kernel_size=4, ceil_mode=True),
    composed(
        F.fractional_max_pool2d,
        fractional,
        IMAGES,
        output_size=3,
        kernel_size=2,
        random_u=0.7,
        return_mask=True,
    ),
    composed(
        F.fractional_max_pool3d, fractional, VOLUMES, output_size=2, kernel_size=2, random_u=0.3
    ),
    *(composed(unpool, only_maxima, shape) for shape in (LINES, Finite("n2kw"), VOLUMES)),
    Row(F.interpolate, resize, Finite("nchw"), scale_factor=1.7, mode="bilinear"),
    composed(F.interpolate, resize, VOLUMES, size=4, mode="trilinear", align_corners=True),
    Row(F.upsample, resize, "n1hw", dtypes=(*WIDE, "uint8"), scale_factor=2),
    composed(F.grid_sample, sample, IMAGES, Finite("nkw2", -1.3, 1.3)),
    composed(affine_grid, mapped_points, Finite("n2k")),
    composed(shuffles, shuffled, "n2hw"),
    composed(F.temporal_shift, shift, "kchw", seg_num=3),
    composed(unfold_and_fold, columns_and_sums, "n2hw"),
]

LINE, IMAGE, VOLUME = [1, 2, 5], [1, 2, 5, 5], [1, 2, 5, 5, 5]
FILTERS = [2, 3, 2, 2]
REFUSALS = [
    Refusal(F.conv1d, LINE, [4, 3, 3], says="conv1d: 2 channels but the weight expects 3"),
    Refusal(F.conv1d, LINE, [4, 2, 6], says="conv1d: spans 6"),
    Refusal(F.conv3d, IMAGE, [4, 2, 3, 3, 3], says="conv3d: 5 axes"),
    Refusal(F.conv3d, VOLUME, [4, 2, 3, 3, 3], says="conv3d: stride", stride=[0, 1, 1]),
    Refusal(F.conv2d_transpose, IMAGE, FILTERS, [2], says="conv2d_transpose: bias [2]"),
    Refusal(F.conv2d_transpose, IMAGE, FILTERS, says="conv2d_transpose: [6, 6]", output_size=7),
    Refusal(F.conv2d_transpose, IMAGE, FILTERS, says="conv2d_transpose: positive", padding=3),
    Refusal(F.max_pool3d, IMAGE, says="max_pool3d: 5 axes", kernel_size=2),
    Refusal(F.lp_pool1d, LINE, says="lp_pool1d: norm_type", norm_type=0, kernel_size=2),
    Refusal(F.fractional_max_pool2d, IMAGE, says="fractional_max_pool2d: not fit", output_size=6),
    Refusal(
        F.max_unpool1d,
        LINE,
        (LINE, "int32"),
        says="max_unpool1d: [10]",
        kernel_size=2,
        output_size=[13],
    ),
    Refusal(F.interpolate, IMAGE, says="interpolate: either size"),
    Refusal(F.interpolate, IMAGE, says="interpolate: 3 axes", size=3, mode="linear"),
    Refusal(F.interpolate, IMAGE, says="interpolate: align_corners", size=3, align_corners=True),
    Refusal(F.interpolate, IMAGE, says="interpolate: not 0", scale_factor=0.1),
    Refusal(F.interpolate, IMAGE, says="interpolate: places", size=2**40),
    Refusal(
        F.interpolate,
        (IMAGE, "uint8"),
        says="interpolate: uint8",
        error=TypeError,
        size=3,
        mode="bicubic",
    ),
    Refusal(F.grid_sample, IMAGE, [1, 2, 2, 3], says="grid_sample: grid [1, 2, 2, 3]"),
    Refusal(F.affine_grid, [2, 2, 3], says="affine_grid: theta", out_shape=IMAGE),
    Refusal(F.pixel_shuffle, IMAGE, says="pixel_shuffle: 2 channels", upscale_factor=2),
    Refusal(F.pixel_unshuffle, IMAGE, says="pixel_unshuffle: 5 by 5", downscale_factor=2),
    Refusal(F.channel_shuffle, IMAGE, says="channel_shuffle: 0 groups", groups=0),
    Refusal(F.temporal_shift, IMAGE, says="temporal_shift: clips of 2", seg_num=2),
    Refusal(F.unfold, IMAGE, says="unfold: spans 6", kernel_sizes=6),
    Refusal(F.fold, [1, 4, 5], says="fold: 4 columns", output_sizes=3, kernel_sizes=2),
]
