"""Choosing among boxes. The results' sizes depend on the values, so each call ends a recording."""

import math
from collections.abc import Sequence

import sampan
from sampan import _engine
from sampan.tensor.arguments import integers, op_error
from sampan.tensor.creation import count_to
from sampan.tensor.tensor import Tensor
from sampan.vision.ops.boxes import area_of, decoded, overlaps, sides_of


def _places(mask: Tensor) -> Tensor:
    return sampan.flatten(sampan.nonzero(mask))


def _best_first(scores: Tensor, most: int = -1) -> Tensor:
    return scores.argsort(descending=True, stable=True)[: most if most >= 0 else None]


def _survivors(
    boxes: Tensor, groups: Tensor | None, threshold: float, eta: float = 1, margin: float = 0
) -> Tensor:
    """Return the places of the boxes that no earlier survivor overlaps. This runs on the CPU."""
    host = boxes.detach().to("cpu", "float64")
    groups = sampan.zeros_like(host[:, 0], "int64") if groups is None else groups.to("cpu", "int64")
    settings = sampan.to_tensor([threshold, min(eta, 1), margin], "float64", "cpu")
    return _places(_engine.suppress(host, groups, settings)).to(boxes.place)


def _counts(parts: Sequence[Tensor], x: Tensor) -> Tensor:
    return sampan.to_tensor([len(part) for part in parts], "int32", x.place)


def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """Return the indices of the boxes [n, 4] that no better survivor overlaps, best first.

    Without `scores`, earlier boxes are better. With `category_idxs`, only boxes of one category
    compete, and those outside `categories`, if given, are dropped. At most `top_k` are returned.

    >>> boxes = sampan.to_tensor([[0.0, 0, 4, 4], [1, 0, 4, 4], [6, 6, 8, 8]])
    >>> sampan.vision.ops.nms(boxes, 0.5, sampan.to_tensor([0.2, 0.9, 0.5])).tolist()
    [1, 2]
    """
    given = {"scores": scores, "category_idxs": category_idxs}
    others = {name: each for name, each in given.items() if each is not None}
    if boxes.shape[1:] != [4] or any(each.shape != boxes.shape[:1] for each in others.values()):
        raise op_error("nms", "expected boxes [n, 4], and n of the others", boxes=boxes, **others)
    if not 0 <= iou_threshold <= 1 or (top_k or 0) < 0:
        raise op_error(
            "nms", "expected a threshold from 0 to 1, and top_k of at least 0", boxes=boxes
        )
    order = count_to(len(boxes), boxes) if scores is None else _best_first(scores)
    if categories is not None:
        if category_idxs is None:
            raise op_error("nms", "categories need category_idxs", boxes=boxes)
        wanted = sampan.to_tensor(integers(categories), "int64")
        order = order[(category_idxs[order].unsqueeze(1) == wanted.to(boxes.place)).any(1)]
    groups = None if category_idxs is None else category_idxs[order]
    return order[_survivors(boxes[order], groups, iou_threshold)[:top_k]]


def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower the `scores` [N, classes, M] of boxes [N, M, 4] that better ones overlap (SOLOv2).

    In each class, the `nms_top_k` best above `score_threshold` compete. Each image keeps its
    `keep_top_k` best above `post_threshold`; -1 is no limit. The results are rows of (class,
    score, box), their number for each image, and their places among all the boxes.
    """
    if scores.ndim != 3 or bboxes.shape != [*scores.shape[::2], 4]:
        raise op_error(
            "matrix_nms", "expected [N, M, 4] and [N, classes, M]", bboxes=bboxes, scores=scores
        )
    found, indices = [bboxes.new_zeros([0, 6])], [bboxes.new_zeros([0], dtype="int64")]
    for image, (boxes, table) in enumerate(zip(bboxes.detach(), scores.detach(), strict=True)):
        rows, places = found[:1], indices[:1]
        for label in integers(_places((table > score_threshold).any(1))):
            if label == background_label or nms_top_k == 0:
                continue
            order = _best_first(table[label], nms_top_k)
            order = order[table[label][order] > score_threshold]
            chosen = boxes[order]
            shared = overlaps(chosen, chosen, 0 if normalized else 1).triu(1)
            worst = shared.max(0).unsqueeze(1)
            if use_gaussian:
                decay = ((worst.square() - shared.square()) * gaussian_sigma).exp()
            else:
                decay = _engine.where(worst < 1, (1 - shared) / (1 - worst), 1)
            lowered = (table[label][order] * decay.min(0)).unsqueeze(1)
            rows.append(sampan.concat([sampan.full_like(lowered, label), lowered, chosen], 1))
            places.append(order + image * len(boxes))
        joined = sampan.concat(rows)
        order = _best_first(joined[:, 1], keep_top_k)
        order = order[joined[order, 1] > post_threshold]
        found.append(joined[order])
        indices.append(sampan.concat(places)[order])
    counts = _counts(found[1:], bboxes) if return_rois_num else None
    index = sampan.concat(indices).astype("int32").unsqueeze(1) if return_index else None
    return sampan.concat(found), counts, index


def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return Faster R-CNN's proposals [R, 4], their scores [R, 1] and their number for each image.

    `scores` is [N, A, H, W], `bbox_deltas` [N, 4 A, H, W], `img_size` [N, 2] with the height first,
    and `anchors` and `variances` [H, W, A, 4]. The best anchors are changed as by `box_coder`, cut
    to the image, dropped if a side is under `min_size` or a pixel, and thinned by `nms`, whose
    threshold shrinks by `eta` down to a half. An image with none gets one box of zeros.
    """
    each = math.prod(scores.shape[1:]) * 4
    if (
        scores.ndim != 4
        or bbox_deltas.shape != [len(scores), 4 * scores.shape[1], *scores.shape[2:]]
        or img_size.shape != [len(scores), 2]
        or (anchors.size, variances.size) != (each, each)
    ):
        operands = {"bbox_deltas": bbox_deltas, "img_size": img_size, "anchors": anchors}
        raise op_error(
            "generate_proposals",
            "the shapes do not fit",
            scores=scores,
            **operands,
            variances=variances,
        )
    margin = int(pixel_offset)
    anchors, variances = anchors.detach().reshape([-1, 4]), variances.detach().reshape([-1, 4])
    found = [scores.new_zeros([0, 5])]
    for table, deltas, size in zip(scores.detach(), bbox_deltas.detach(), img_size, strict=True):
        table = table.transpose([1, 2, 0]).flatten()
        order = _best_first(table, pre_nms_top_n or -1)
        changes = deltas.transpose([1, 2, 0]).reshape([-1, 4])[order] * variances[order]
        boxes = decoded(anchors[order], changes, margin, math.log(1000 / 16))
        boxes = boxes.minimum(size.astype(boxes.dtype)[[1, 0, 1, 0]] - margin).clip(0)
        rows = sampan.concat([boxes, table[order].unsqueeze(1)], 1)
        rows = rows[(sides_of(boxes, margin) >= max(min_size, 1)).all(1)]
        if nms_thresh > 0:
            rows = rows[_survivors(rows[:, :4], None, nms_thresh, eta, margin)]
        rows = rows[: post_nms_top_n if post_nms_top_n > 0 else None]
        found.append(rows if len(rows) else scores.new_zeros([1, 5]))
    boxes, chances = sampan.concat(found).split([4, 1], 1)
    return boxes, chances, _counts(found[1:], scores) if return_rois_num else None


def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Sort boxes [R, 4] by size into the levels of a feature pyramid.

    A square of side `refer_scale` goes to `refer_level`, and each doubling one level up. The
    results are each level's boxes, each box's place [R, 1] when those are joined, and each level's
    version of `rois_num`, the number of boxes for each image.
    """
    op = "distribute_fpn_proposals"
    if fpn_rois.shape[1:] != [4] or not (0 <= max_level - min_level < 64 and refer_scale > 0):
        raise op_error(
            op, "expected boxes [R, 4], 1 to 64 levels and a positive scale", fpn_rois=fpn_rois
        )
    sizes = area_of(sides_of(fpn_rois.detach(), int(pixel_offset))).sqrt()
    levels = ((sizes / refer_scale + 1e-6).log2() + refer_level).floor().clip(min_level, max_level)
    levels = _engine.where(levels.isnan(), min_level, levels)
    masks = [levels == level for level in range(min_level, max_level + 1)]
    places = levels.argsort(stable=True).argsort().astype("int32").unsqueeze(1)
    counts = None
    if rois_num is not None:
        images = integers(rois_num)
        if sum(images) != len(fpn_rois) or min(images, default=-1) < 0:
            raise op_error(op, "rois_num must add up to R", fpn_rois=fpn_rois, rois_num=rois_num)
        parts = sampan.stack(masks).split(images, 1)
        counts = list(sampan.stack([part.sum(1) for part in parts], 1).astype("int32"))
    return [fpn_rois[mask] for mask in masks], places, counts
