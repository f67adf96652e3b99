"""Ops and layers for detection, and building blocks of image networks.

A box is (left, top, right, bottom), unless a function says otherwise.
"""

from sampan.vision.ops.blocks import ConvNormActivation
from sampan.vision.ops.boxes import box_coder, prior_box
from sampan.vision.ops.deformable import DeformConv2D, deform_conv2d
from sampan.vision.ops.files import decode_jpeg, read_file
from sampan.vision.ops.regions import PSRoIPool, RoIAlign, RoIPool, psroi_pool, roi_align, roi_pool
from sampan.vision.ops.selection import (
    distribute_fpn_proposals,
    generate_proposals,
    matrix_nms,
    nms,
)
from sampan.vision.ops.yolo import yolo_box, yolo_loss

__all__ = [
    "ConvNormActivation",
    "DeformConv2D",
    "PSRoIPool",
    "RoIAlign",
    "RoIPool",
    "box_coder",
    "decode_jpeg",
    "deform_conv2d",
    "distribute_fpn_proposals",
    "generate_proposals",
    "matrix_nms",
    "nms",
    "prior_box",
    "psroi_pool",
    "read_file",
    "roi_align",
    "roi_pool",
    "yolo_box",
    "yolo_loss",
]
