"""Sampan: a training toolkit with the PaddlePaddle 2.x API over its own C++ engine."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from sampan import (
    _openmp,  # noqa: F401
    amp,
    autograd,
    callbacks,
    device,
    display,
    hapi,
    io,
    metric,
    nn,
    optimizer,
    regularizer,
    runtime,
    static,
    tensor,
    utils,
)
from sampan.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from sampan.device import CPUPlace, CUDAPlace, get_device, is_compiled_with_cuda, set_device
from sampan.display import show_batch
from sampan.framework.dtype import DType as dtype
from sampan.framework.dtype import get_default_dtype, set_default_dtype
from sampan.framework.files import load, save
from sampan.framework.random import get_rng_state, seed, set_rng_state
from sampan.hapi import Model, flops, summary, train_epoch_range
from sampan.nn.parameter import ParamAttr, create_parameter
from sampan.runtime import step
from sampan.tensor.creation import (
    arange,
    full,
    full_like,
    ones,
    ones_like,
    to_tensor,
    zeros,
    zeros_like,
)
from sampan.tensor.logic import (
    equal,
    greater_equal,
    greater_than,
    isfinite,
    isnan,
    less_equal,
    less_than,
    logical_and,
    logical_not,
    logical_or,
    not_equal,
    where,
)
from sampan.tensor.manipulation import (
    broadcast_to,
    cast,
    clone,
    concat,
    expand,
    flatten,
    gather,
    reshape,
    split,
    squeeze,
    stack,
    take_along_axis,
    transpose,
    unsqueeze,
)
from sampan.tensor.math import (
    abs,
    add,
    clip,
    cos,
    divide,
    erf,
    exp,
    floor,
    lerp,
    log,
    matmul,
    maximum,
    minimum,
    multiply,
    neg,
    pow,
    rsqrt,
    scale,
    sign,
    sin,
    sqrt,
    square,
    subtract,
    tanh,
)
from sampan.tensor.random import normal, rand, randint, randn, randperm, uniform
from sampan.tensor.reduction import all, any, argmax, argmin, max, mean, min, std, sum, var
from sampan.tensor.tensor import Tensor, is_tensor
from sampan.utils.dlpack import from_dlpack, to_dlpack

if TYPE_CHECKING:
    from sampan import datasets, text, vision

__version__ = "0.1.0"

bool = dtype.bool
uint8 = dtype.uint8
int8 = dtype.int8
int16 = dtype.int16
int32 = dtype.int32
int64 = dtype.int64
float16 = dtype.float16
bfloat16 = dtype.bfloat16
float32 = dtype.float32
float64 = dtype.float64

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "Model",
    "ParamAttr",
    "Tensor",
    "abs",
    "add",
    "all",
    "amp",
    "any",
    "arange",
    "argmax",
    "argmin",
    "autograd",
    "bfloat16",
    "bool",
    "broadcast_to",
    "callbacks",
    "cast",
    "clip",
    "clone",
    "concat",
    "cos",
    "create_parameter",
    "datasets",
    "device",
    "display",
    "divide",
    "dtype",
    "enable_grad",
    "equal",
    "erf",
    "exp",
    "expand",
    "flatten",
    "float16",
    "float32",
    "float64",
    "floor",
    "flops",
    "from_dlpack",
    "full",
    "full_like",
    "gather",
    "get_default_dtype",
    "get_device",
    "get_rng_state",
    "greater_equal",
    "greater_than",
    "hapi",
    "int8",
    "int16",
    "int32",
    "int64",
    "io",
    "is_compiled_with_cuda",
    "is_grad_enabled",
    "is_tensor",
    "isfinite",
    "isnan",
    "lerp",
    "less_equal",
    "less_than",
    "load",
    "log",
    "logical_and",
    "logical_not",
    "logical_or",
    "matmul",
    "max",
    "maximum",
    "mean",
    "metric",
    "min",
    "minimum",
    "multiply",
    "neg",
    "nn",
    "no_grad",
    "normal",
    "not_equal",
    "ones",
    "ones_like",
    "optimizer",
    "pow",
    "rand",
    "randint",
    "randn",
    "randperm",
    "regularizer",
    "reshape",
    "rsqrt",
    "runtime",
    "save",
    "scale",
    "seed",
    "set_default_dtype",
    "set_device",
    "set_grad_enabled",
    "set_rng_state",
    "show_batch",
    "sign",
    "sin",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "static",
    "std",
    "step",
    "subtract",
    "sum",
    "summary",
    "take_along_axis",
    "tanh",
    "tensor",
    "text",
    "to_dlpack",
    "to_tensor",
    "train_epoch_range",
    "transpose",
    "uint8",
    "uniform",
    "unsqueeze",
    "utils",
    "var",
    "vision",
    "where",
    "zeros",
    "zeros_like",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("datasets", "text", "vision"):
        return importlib.import_module(f"sampan.{name}")
    raise AttributeError(f"module 'sampan' has no attribute {name!r}")
