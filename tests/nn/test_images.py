"""What the op table does not say about convolution, pooling and resampling."""

import copy
import pickle

import numpy as np
import pytest
from PIL import Image

import sampan
from sampan import nn
from sampan.nn import functional as F
from sampan.vision.models import UNet

IMAGES = np.random.default_rng(0).normal(size=(2, 4, 6, 8)).astype("float32")


def stored_channels_last(array):
    return sampan.to_tensor(np.moveaxis(array, 1, -1).copy()).transpose([0, 3, 1, 2])


@pytest.mark.parametrize(
    "layer",
    [
        nn.Conv2DTranspose(4, 3, 2, 2),
        nn.Conv2D(4, 3, 3, padding=[1, 2], padding_mode="reflect"),
        nn.Upsample(scale_factor=2),
        nn.UpsamplingBilinear2D([5, 9]),
        nn.LPPool2D(2, 2),
        nn.FractionalMaxPool2D(3, random_u=0.5),
        nn.PixelUnshuffle(2),
        nn.ChannelShuffle(2),
        nn.Sequential(nn.Unfold(2), nn.Fold([6, 8], 2)),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_a_layer_keeps_the_channels_innermost_and_survives_copying(layer):
    x = stored_channels_last(IMAGES)
    result = layer(x)
    assert result.transpose([0, 2, 3, 1]).is_contiguous()
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        np.testing.assert_array_equal(twin(x), result)


def test_joining_a_mask_to_features_keeps_the_channels_innermost():
    joined = sampan.concat([sampan.ones([2, 1, 6, 8]), stored_channels_last(IMAGES)], 1)
    assert joined.transpose([0, 2, 3, 1]).is_contiguous()


def test_a_shuffle_that_moves_nothing_is_still_a_copy():
    x = stored_channels_last(IMAGES)
    F.pixel_shuffle(x, 1)[:] = 0
    np.testing.assert_array_equal(x, IMAGES)


def test_a_transposed_line_takes_groups_before_dilation():
    layer = nn.Conv1DTranspose(4, 6, 3, 1, 0, 0, 2, 3)
    assert layer.weight.shape == [4, 3, 3]
    assert layer(sampan.ones([1, 4, 5])).shape == [1, 6, 11]


def test_padding_mode_takes_every_form_of_padding():
    layer = nn.Conv2D(4, 2, [2, 3], 2, "SAME", 2, padding_mode="circular")
    wrapped = sampan.to_tensor(np.pad(IMAGES, [(0, 0), (0, 0), (0, 1), (1, 2)], "wrap"))
    expected = F.conv2d(wrapped, layer.weight, layer.bias, 2, 0, 2)
    np.testing.assert_allclose(layer(sampan.to_tensor(IMAGES)), expected, atol=1e-6)


def test_an_average_leaves_out_the_padding():
    assert F.avg_pool1d(sampan.ones([1, 1, 2]), 2, 1, 1).tolist() == [[[1, 1, 1]]]


def test_align_mode_one_lines_up_the_first_centres():
    x = sampan.to_tensor([[[0.0, 4]]])
    assert F.interpolate(x, [4], mode="linear").tolist() == [[[0, 1, 3, 4]]]
    assert F.interpolate(x, [4], mode="linear", align_mode=1).tolist() == [[[0, 2, 4, 4]]]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiasing_is_pillows(mode):
    expected = Image.fromarray(IMAGES[0, 0]).resize((3, 9), Image.Resampling[mode.upper()])
    result = F.interpolate(sampan.to_tensor(IMAGES), [9, 3], mode=mode, antialias=True)
    np.testing.assert_allclose(result[0, 0], expected, atol=1e-6)


def test_resizing_to_one_pixel_samples_the_centre():
    result = F.interpolate(sampan.to_tensor(IMAGES), 1, mode="bilinear")
    np.testing.assert_allclose(result.squeeze(), IMAGES[..., 2:4, 3:5].mean((2, 3)), atol=1e-6)


def test_grids_align_the_corners_by_default():
    grid = F.affine_grid(sampan.to_tensor([np.eye(2, 3, dtype="float32")] * 2), IMAGES.shape)
    assert grid[0, 0, 0].tolist() == [-1, -1]
    np.testing.assert_allclose(F.grid_sample(sampan.to_tensor(IMAGES), grid), IMAGES, atol=1e-5)


def test_points_far_outside_give_zero_and_nan_gives_nan():
    grid = sampan.to_tensor([[[[np.inf, 0], [0, -1e30], [np.nan, 0]]]])
    result = F.grid_sample(sampan.full([1, 1, 2, 2], np.inf), grid)
    np.testing.assert_array_equal(result.flatten(), [0, 0, np.nan])


def test_a_window_of_zeros_has_a_finite_norm_gradient():
    x = sampan.to_tensor([[[0.0, 0, 3, 4]]], stop_gradient=False)
    F.lp_pool1d(x, 2, 2).backward()
    np.testing.assert_allclose(x.grad.flatten(), [0, 0, 0.6, 0.8], 1e-6)


def test_fractional_windows_are_drawn_anew_and_cover_the_input():
    sampan.seed(0)
    ramp, seen = sampan.arange(17.0).reshape([1, 1, 1, 17]), set()
    for _ in range(8):
        with sampan.step():
            ends = F.fractional_max_pool2d(ramp, [1, 7])
        seen.add(tuple(ends.flatten().tolist()))
    assert len(seen) > 1
    assert all(set(np.diff(ends, prepend=-1)) == {2, 3} and ends[-1] == 16 for ends in seen)


@pytest.mark.parametrize("upsampling", ["transposed", "bilinear"])
def test_a_unet_learns_to_segment_images_of_odd_sizes(upsampling):
    sampan.seed(0)
    x = sampan.randn([2, 1, 13, 11])
    net = UNet(2, 1, [8, 8, 8], upsampling)
    optimizer = sampan.optimizer.Adam(0.03, parameters=net.parameters())
    for _ in range(40):
        with sampan.step():
            loss = F.cross_entropy(net(x), (x > 0).astype("int64"), axis=1)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
    assert float(loss) < 0.1


def test_volumes_have_second_derivatives():
    def slope(x, weight):
        y = F.conv3d_transpose(F.conv3d(x, weight, stride=2), weight)
        y = F.interpolate(y, [3, 2, 3], mode="trilinear")
        return sampan.grad(y.square().sum(), x, create_graph=True)[0]

    sampan.seed(0)
    operands = [sampan.randn(shape, "float64") for shape in ([1, 1, 4, 2, 3], [2, 1, 2, 1, 2])]
    for operand in operands:
        operand.stop_gradient = False
    assert sampan.autograd.gradcheck(slope, operands)
