"""Valid calls of every public op, overheard while the rows of the op table run."""

import inspect
import io
import operator
import sys
from dataclasses import dataclass

import numpy as np
from PIL import Image

import sampan
from op_table import ROWS
from sampan.nn import functional
from sampan.vision import ops

HOMES = ("sampan.tensor.", "sampan.nn.functional.", "sampan.linalg", "sampan.vision.ops")


@dataclass(frozen=True)
class Stored:
    """A tensor as it was before a call, which may have changed it."""

    values: np.ndarray
    dtype: str
    needs_gradient: bool = False

    def __repr__(self):
        return f"<{self.dtype} {list(self.values.shape)}>"


def stored(value):
    if isinstance(value, sampan.Tensor):
        return Stored(value.numpy(), value.dtype.name, not value.stop_gradient)
    return type(value)(map(stored, value)) if type(value) in (list, tuple) else value


def restored(value):
    if isinstance(value, Stored):
        tensor = sampan.to_tensor(value.values, value.dtype)
        tensor.stop_gradient = not (value.needs_gradient and tensor.is_floating_point())
        # A leaf could not be changed in place.
        return tensor.clone()
    return type(value)(map(restored, value)) if type(value) in (list, tuple) else value


def public_ops():
    """Return the functions on tensors, and the methods that take more than the tensor."""
    modules = sampan, functional, sampan.linalg, ops
    found = [getattr(module, name) for module in modules for name in module.__all__]
    found += [method for _, method in inspect.getmembers(sampan.Tensor)]
    return {
        function
        for function in found
        if inspect.isfunction(function)
        and function.__module__.startswith(HOMES)
        and len(inspect.signature(function).parameters) > function.__qualname__.count("Tensor.")
    }


def _calls_without_a_row():
    x = sampan.arange(1.0, 7.0).reshape([2, 3]).requires_grad_().clone()
    whole = x.astype("int64")
    for name in "eq ne lt le gt ge contains".split():  # noqa: SIM905
        getattr(x, f"__{name}__")(x)
    for name in "add sub mul truediv pow floordiv mod and or xor lshift rshift".split():  # noqa: SIM905
        getattr(whole, f"__{name}__")(whole)
        getattr(whole, f"__r{name}__")(2)
    x @ x.T, x.T.numpy() @ x, x.stride(1), x.is_same_shape(x), x.item(1, 2), x.item(4)
    x.apply(operator.neg), x.clone().apply_(operator.neg), x.clone().copy_(x)
    x.backward(x), x.clear_gradient(), x.__array__(), x.__deepcopy__({}), format(x, "")
    for index in (1, 2), slice(1, 2), whole[0] % 2, (whole % 2, [0, 2, 1]), x > 2:
        x[index], x.clone().__setitem__(index, 1.0)
    sampan.is_tensor(x), sampan.Tensor(x), sampan.set_printoptions()


def _detection_calls():
    def even(*shape):
        return sampan.rand(shape).requires_grad_()

    boxes = sampan.to_tensor([[0.0, 0, 4, 4], [1, 0, 5, 4], [2, 2, 3, 6]])
    counts, sizes = sampan.to_tensor([1, 2], "int32"), sampan.full([2, 2], 32, "int32")
    x, head, anchors = even(2, 8, 5, 6), even(2, 14, 3, 3), [4, 6, 8, 9]
    ops.box_coder(boxes, [1.0] * 4, boxes)
    ops.box_coder(boxes, even(3, 4), even(2, 3, 4), "decode_center_size")
    ops.prior_box(x, x, [2.0], [4.0], [2.0], flip=True)
    ops.psroi_pool(x, boxes, counts, 2)
    ops.deform_conv2d(x, even(2, 8, 4, 5), even(4, 8, 2, 2), even(4), mask=even(2, 4, 4, 5))
    ops.nms(boxes, 0.5, even(3), sampan.arange(3), [0, 1], 2)
    ops.matrix_nms(boxes[None], even(1, 2, 3), 0.1, 0.1, 3, 3, True)
    ops.generate_proposals(x[:, :2], x, sizes, even(5, 6, 2, 4).cumsum(-1) * 9, even(5, 6, 2, 4))
    ops.distribute_fpn_proposals(boxes, 2, 4, 3, 4, rois_num=counts)
    ops.yolo_box(head, sizes, anchors, 2, 0.1, 8)
    labels = sampan.ones([2, 3], "int32")
    ops.yolo_loss(head, even(2, 3, 4), labels, anchors, [0, 1], 2, 0.5, 8, even(2, 3))
    Image.new("RGB", (4, 3)).save(file := io.BytesIO(), "jpeg")
    ops.decode_jpeg(sampan.to_tensor(np.frombuffer(file.getvalue(), "uint8")))
    ops.read_file(__file__)


def _kind_of(value):
    """Calls whose arguments are of the same kinds likely take the same path."""
    if isinstance(value, Stored):
        return value.values.ndim, value.dtype == "bool"
    if type(value) in (list, tuple):
        return tuple(map(_kind_of, value))
    return value if isinstance(value, str | bool) else type(value)


def valid_calls():
    """Return, for each op, the arguments by name of each kind of call."""
    ops_by_code = {function.__code__: function for function in public_ops()}
    calls = {}

    def note(frame, event, _):
        function = ops_by_code.get(frame.f_code) if event == "call" else None
        if function and frame.f_back.f_globals["__name__"].startswith(("op_table", __name__)):
            names = inspect.signature(function).parameters
            arguments = {name: stored(frame.f_locals[name]) for name in names}
            calls.setdefault(function, {}).setdefault(_kind_of([*arguments.values()]), arguments)

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        sampan.seed(0)
        _calls_without_a_row()
        _detection_calls()
        for row in ROWS:
            row.call(row.tensors(row.draw("small", "float32"), "float32"))
    finally:
        sys.setprofile(previous)
    return {function: list(kinds.values()) for function, kinds in calls.items()}
