import io
import pickle

import numpy as np
import pytest
from PIL import Image

import sampan
from sampan.nn import functional as F
from sampan.vision import ops

ANCHORS = [8, 8, 16, 24]


def test_nms_takes_the_threshold_second_and_honours_top_k():
    boxes = sampan.to_tensor([[0.0, 0, 4, 4], [1, 0, 4, 4], [6, 6, 8, 8]])
    assert ops.nms(boxes, 0.75).tolist() == [0, 1, 2]
    assert ops.nms(boxes, 0.7, sampan.to_tensor([0.1, 0.2, 0.3]), top_k=1).tolist() == [2]
    assert ops.nms(boxes[:0]).shape == [0]


def test_roi_align_is_aligned_by_default_and_takes_counts_of_boxes():
    x = sampan.arange(32.0).reshape([2, 1, 4, 4])
    box, counts = sampan.to_tensor([[1.0, 2, 2, 3]]), sampan.to_tensor([0, 1])
    assert ops.roi_align(x, box, counts, 1).item() == x[1, 0, 2, 1].item()
    assert ops.roi_align(x, box, counts, 1, aligned=False).item() == x[1, 0, 2:, 1:3].mean().item()


@pytest.mark.parametrize("pool", [ops.roi_align, ops.roi_pool, ops.psroi_pool])
def test_pools_take_no_boxes_and_huge_ones(pool):
    x, boxes = sampan.ones([1, 4, 3, 3]), sampan.to_tensor([[-1e30, -1e9, 1e30, 1e9]])
    assert pool(x, boxes[:0], sampan.to_tensor([0]), 2).shape[::2] == [0, 2]
    assert pool(x, boxes, sampan.to_tensor([1]), 2).isfinite().all()


def test_a_deformable_convolution_with_whole_offsets_is_a_shifted_convolution():
    layer, x = (
        pickle.loads(pickle.dumps(ops.DeformConv2D(4, 6, 3, groups=2))),
        sampan.randn([2, 4, 6, 6]),
    )
    shifted = layer(x, sampan.ones([2, 18, 4, 4]))[..., :3, :3]
    np.testing.assert_allclose(
        shifted, F.conv2d(x, layer.weight, layer.bias, groups=2)[..., 1:, 1:], 0, 1e-5
    )


def test_descending_the_yolo_loss_finds_the_box_on_a_wide_image_without_reading_values():
    x = sampan.create_parameter(
        [1, 16, 2, 4], "float32", default_initializer=sampan.nn.initializer.Constant(0)
    )
    truth, labels = (
        sampan.to_tensor([[[0.7, 0.3, 0.3, 0.6], [0, 0, 0, 0]]]),
        sampan.to_tensor([[2, -1]]),
    )
    optimizer = sampan.optimizer.Adam(
        sampan.optimizer.lr.CosineAnnealingDecay(0.3, 80), parameters=[x]
    )
    reads = sampan.runtime.counters()["flushes"]
    for _ in range(80):
        with sampan.step():
            ops.yolo_loss(x, truth, labels, ANCHORS, [0, 1], 3, 0.7, 16).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        optimizer._learning_rate.step()
    assert {
        key for key, count in sampan.runtime.counters()["flushes"].items() if count != reads[key]
    } == {"step_boundary"}
    boxes, scores = ops.yolo_box(x, sampan.to_tensor([[100, 200]]), ANCHORS, 3, 0.5, 16)
    found = scores[0].max(1) > 0
    np.testing.assert_allclose(boxes[0][found], [[110, 0, 170, 60]], 0, 1)
    assert scores[0][found].argmax().item() == 2


@pytest.mark.parametrize("label", [3, -1])
def test_the_yolo_loss_refuses_a_label_out_of_range(label):
    truth, labels = sampan.full([1, 1, 4], 0.5), sampan.to_tensor([[label]])
    with pytest.raises(IndexError, match="out of range"):
        ops.yolo_loss(sampan.zeros([1, 8, 2, 2]), truth, labels, ANCHORS, [0], 3, 0.7, 16)


def test_boxes_that_share_a_prediction_all_add_to_its_gradient():
    truth = sampan.to_tensor([[[0.1, 0.2, 0.5, 0.7], [0.3, 0.4, 0.6, 0.8]]], "float64")
    labels, x = sampan.to_tensor([[0, 2]]), sampan.randn([1, 8, 2, 2], "float64")
    x.stop_gradient = False
    assert sampan.autograd.gradcheck(
        lambda x: ops.yolo_loss(x, truth, labels, ANCHORS, [1], 3, 0.7, 16), [x]
    )


def test_the_yolo_loss_takes_a_batch_without_boxes():
    truth, labels = sampan.zeros([2, 0, 4]), sampan.zeros([2, 0], "int32")
    loss = ops.yolo_loss(sampan.zeros([2, 8, 2, 2]), truth, labels, ANCHORS, [0], 3, 0.7, 16)
    np.testing.assert_allclose(loss, [4 * np.log(2)] * 2, 1e-6)


@pytest.mark.parametrize(
    ("stored", "mode", "given"),
    [("RGB", "unchanged", "RGB"), ("L", "unchanged", "L"), ("L", "rgb", "RGB")],
)
def test_a_jpeg_file_decodes_as_in_pillow(tmp_path, stored, mode, given):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 12, 3), "uint8")
    Image.fromarray(pixels).convert(stored).save(tmp_path / "photo.jpg")
    data = ops.read_file(tmp_path / "photo.jpg")
    expected = np.atleast_3d(Image.open(io.BytesIO(data.numpy().tobytes())).convert(given))
    np.testing.assert_array_equal(ops.decode_jpeg(data, mode), expected.transpose(2, 0, 1))
    with pytest.raises((OSError, ValueError)):
        ops.decode_jpeg(data[:20])
