"""The boxes and the loss of one output of YOLOv3 (Redmon and Farhadi, 2018).

Such an output is [N, A * (5 + classes), H, W]. For each of A anchors it has the logits of the
centre's x and y in the cell, the logarithms of the anchor's growth in width and height, the logit
of there being an object, and those of the classes.
"""

from collections.abc import Sequence

import sampan
from sampan import _engine
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.manipulation import regroup
from sampan.tensor.tensor import Tensor
from sampan.vision.ops.boxes import constant, corners, counted, grid, overlaps


def _anchor_sides(op: str, x: Tensor, anchors: Sequence[float], downsample_ratio: int) -> Tensor:
    """Return the anchors [A, 2] as shares of the image."""
    if x.ndim != 4 or 0 in x.shape[1:]:
        raise op_error(op, "expected x [N, C, H, W]", x=x)
    if len(anchors) == 0 or len(anchors) % 2 or not min(*anchors, downsample_ratio) > 0:
        raise op_error(op, "expected pairs of positive sides, and a positive downsample_ratio", x=x)
    extent = [size * downsample_ratio for size in x.shape[:1:-1]]
    return constant([side / extent[at % 2] for at, side in enumerate(anchors)], x).reshape([-1, 2])


def _predictions(op: str, x: Tensor, count: int, class_num: int) -> Tensor:
    """Return x as [N, H, W, A, 5 + classes], which is how a convolution lays it out."""
    if class_num < 1 or x.shape[1] != count * (5 + class_num):
        raise op_error(op, f"expected {count} anchors of 5 + {class_num} channels", x=x)
    return x.transpose([0, 2, 3, 1]).reshape([0, 0, 0, count, 5 + class_num])


def _boxes(predictions: Tensor, sides: Tensor, scale_x_y: float) -> Tensor:
    """Return [N, H, W, A, 4], as shares of the image."""
    height, width = predictions.shape[1:3]
    inside = _engine.sigmoid(predictions[..., :2]) * scale_x_y - (scale_x_y - 1) / 2
    centres = (grid(height, width, sides) + inside) / constant([width, height], sides)
    return corners(centres, predictions[..., 2:4].exp() * sides)


def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[float],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Return the boxes [N, A * H * W, 4] of an output of YOLOv3, and their scores for each class.

    `anchors` lists a width and a height for each of the A, in pixels of the network's input. Boxes
    are in pixels of `img_size` [N, 2], height first. Those with a confidence under `conf_thresh`
    are zeros. With `iou_aware`, x starts with A more channels, which predict the overlap.
    """
    wide = widened(x.detach())
    sides = _anchor_sides("yolo_box", wide, anchors, downsample_ratio)
    if img_size.shape != [len(x), 2]:
        raise op_error("yolo_box", "expected img_size [N, 2]", x=x, img_size=img_size)
    extra = len(sides) * iou_aware
    predictions = _predictions("yolo_box", wide[:, extra:], len(sides), class_num)
    confidence = _engine.sigmoid(predictions[..., 4:5])
    if iou_aware:
        overlap = _engine.sigmoid(wide[:, :extra].transpose([0, 2, 3, 1]).unsqueeze(-1))
        confidence = confidence ** (1 - iou_aware_factor) * overlap**iou_aware_factor
    extent = img_size.to(wide)[:, ::-1].unsqueeze([1, 1, 1])
    boxes = _boxes(predictions, sides, scale_x_y) * sampan.concat([extent, extent], -1)
    if clip_bbox:
        boxes = sampan.concat([boxes[..., :2].clip(0), boxes[..., 2:].minimum(extent - 1)], -1)
    boxes, scores = (
        _engine.where(confidence < conf_thresh, 0, each).transpose([0, 3, 1, 2, 4]).flatten(1, 3)
        for each in (boxes, _engine.sigmoid(predictions[..., 5:]) * confidence)
    )
    return boxes.astype(x.dtype), scores.astype(x.dtype)


def _logistic(logits: Tensor, targets: Tensor) -> Tensor:
    return sampan.nn.functional.softplus(logits) - logits * targets


def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[float],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Return the loss [N] of one output of YOLOv3, whose anchors are those at `anchor_mask`.

    `gt_box` [N, B, 4] has the centre's x and y, the width and the height, as shares of the image;
    boxes without area are padding. `gt_label` and the weights `gt_score` are [N, B]. A box trains
    the anchor of the most similar shape in its cell. The other predictions learn that there is no
    object, unless they overlap one by more than `ignore_thresh`. Half precision gives float32.
    """
    x = widened(x)
    sides = _anchor_sides("yolo_loss", x, anchors, downsample_ratio)
    if len(set(anchor_mask) & set(range(len(sides)))) != len(anchor_mask):
        raise op_error(
            "yolo_loss", f"anchor_mask must hold different indices below {len(sides)}", x=x
        )
    if gt_label.is_floating_point():
        raise op_error("yolo_loss", "the labels must be integers", TypeError, gt_label=gt_label)
    predictions = _predictions("yolo_loss", x, len(anchor_mask), class_num)
    score = sampan.ones_like(gt_label, x.dtype) if gt_score is None else gt_score.detach().to(x)
    if (
        gt_box.shape[::2] != [len(x), 4]
        or not [*gt_label.shape, 4] == [*score.shape, 4] == gt_box.shape
    ):
        problem = "expected gt_box [N, B, 4], and gt_label and gt_score [N, B]"
        raise op_error("yolo_loss", problem, x=x, gt_box=gt_box, gt_label=gt_label, gt_score=score)
    images, height, width, count, _ = predictions.shape
    # One more box of padding, so that there always is one.
    truth, score, label = (
        sampan.concat([each.to(x.place).new_zeros([images, 1, *each.shape[2:]]), each], 1)
        for each in (gt_box.detach().to(x), score, gt_label.astype("int64"))
    )
    is_real = ~(truth[..., 2:] < 1e-6).any(-1)
    truth = _engine.where(is_real.unsqueeze(-1), truth, 0)
    centres, sizes = truth.split(2, -1)

    best = overlaps(corners(sizes * 0, sizes), corners(sides * 0, sides)).argmax(-1)
    slots = [list(anchor_mask).index(at) if at in anchor_mask else -1 for at in range(len(sides))]
    slot = _engine.take(constant(slots, best), best, 0)
    is_ours = is_real & (slot >= 0)
    extent = constant([width, height], x)
    cells = (centres * extent).floor().minimum(extent - 1).clip(0)
    column, row = cells.astype("int64").unbind(-1)
    place = _engine.where(is_ours, (row * width + column) * count + slot, 0)

    flat = predictions.flatten(1, 3)
    shift, growth, _, logits = flat.take_along_axis(place.unsqueeze(-1), 1).split([2, 2, 1, -1], -1)
    wanted_growth = (sizes.clip(1e-6) / _engine.take(sides, best, 0)).log()
    misplaced = _logistic(shift, centres * extent - cells) + (growth - wanted_growth).abs()
    # The lookup refuses a label that is out of range.
    classes = counted(class_num, label)
    label = _engine.where(is_real, _engine.where(label < 0, label - class_num, label), 0)
    is_class = _engine.take(classes, label, 0).unsqueeze(-1) == classes
    smoothing = min(1 / class_num, 1 / 40) * use_label_smooth
    mistaken = _logistic(logits, is_class.astype(x.dtype) * (1 - 2 * smoothing) + smoothing)
    of_boxes = misplaced.sum(-1) * (2 - sizes[..., 0] * sizes[..., 1]) + mistaken.sum(-1)

    # Where boxes share a place, the last one sets its weight. 0 is the padding, and so none.
    numbers = counted(truth.shape[1], place) * is_ours
    owner = place.new_zeros(flat.shape[:2]).put_along_axis(
        place, numbers, 1, "amax", broadcast=False
    )
    weight = score.take_along_axis(owner, 1)
    guessed = _boxes(predictions.detach(), sides[list(anchor_mask)], scale_x_y)
    guessed = regroup(guessed, [*flat.shape[:2], 4])
    is_ignored = (overlaps(corners(centres, sizes), guessed).max(1) > ignore_thresh) & (owner == 0)
    is_object = weight > 1e-5
    weight = _engine.where(is_object, weight, (~is_ignored).astype(x.dtype))
    of_cells = _logistic(flat[..., 4], is_object.astype(x.dtype)) * weight
    return _engine.where(is_ours, of_boxes * score, 0).sum(1) + of_cells.sum(1)
