"""Every second spelling: those of Paddle 2.0-beta and of Paddle 3, and Paddle's deep import paths.

An alias is the same object as its target. Where the arguments differ, the target is in `beta.py`.
Type checkers know only the first spelling. This module imports nothing of the package, so that the
parts which load late can use it.
"""

import functools
import sys
from types import ModuleType
from typing import Any


def _with_small_d(*stems: str) -> dict[str, str]:
    return {f"{stem}{rank}d": f"{stem}{rank}D" for stem in stems for rank in (1, 2, 3)}


_IN_PLACE_TOO = {
    "bitwise_invert": "bitwise_not",
    "clamp": "clip",
    "div": "divide",
    "floor_mod": "remainder",
    "gammaln": "lgamma",
    "less": "less_than",
    "mod": "remainder",
    "mul": "multiply",
    "sub": "subtract",
}
_FUNCTIONS_AND_METHODS = {
    **_IN_PLACE_TOO,
    # No type is complex, so these two are a copy and the sign.
    "conj": "clone",
    "sgn": "sign",
    "eq": "equal",
    "ge": "greater_equal",
    "greater": "greater_than",
    "gt": "greater_than",
    "le": "less_equal",
    "lt": "less_than",
    "ne": "not_equal",
    "negative": "neg",
    "reverse": "flip",
    "swapdims": "swapaxes",
    "take_along_dim": "take_along_axis",
    "true_divide": "divide",
    **{f"{alias}_": f"{name}_" for alias, name in _IN_PLACE_TOO.items()},
}
_SCHEDULES = (
    "CosineAnnealing Exponential InverseTime Lambda MultiStep NaturalExp Noam Piecewise Polynomial "
    "Step"
)
_OPTIMIZERS = "Adadelta Adagrad Adam Adamax Lamb LarsMomentum Momentum RMSProp SGD"

# For each module or class: its aliases, and their targets in it or, after "sampan.", elsewhere.
NAMES: dict[str, dict[str, str]] = {
    "sampan": {
        **_FUNCTIONS_AND_METHODS,
        "adaptive_avg_pool1d": "nn.functional.adaptive_avg_pool1d",
        "cat": "concat",
        "clamp_": "Tensor.clip_",
        "concatenate": "concat",
        "conv1d": "nn.functional.conv1d",
        "conv2d": "nn.functional.conv2d",
        "conv3d": "nn.functional.conv3d",
        "double": "float64",
        "elementwise_sub": "beta.elementwise_sub",
        "elementwise_sum": "add_n",
        "float": "float32",
        "ger": "outer",
        "get_autocast_cpu_dtype": "get_autocast_dtype",
        "get_autocast_gpu_dtype": "get_autocast_dtype",
        "group_norm": "nn.functional.group_norm",
        "half": "float16",
        "layer_norm": "nn.functional.layer_norm",
        "manual_seed": "seed",
        "row_stack": "vstack",
        "standard_normal": "randn",
    },
    "sampan.Tensor": {
        **_FUNCTIONS_AND_METHODS,
        "clear_grad": "clear_gradient",
        "float16": "half",
        "float32": "float",
        "float64": "double",
        "int8": "char",
        "int16": "short",
        "int32": "int",
        "int64": "long",
        "ndimension": "dim",
        "uint8": "byte",
    },
    "sampan.Model": {"test_batch": "predict_batch"},
    "sampan.autograd": {"Function": "PyLayer"},
    "sampan.callbacks": {"EMA": "WeightAveraging"},
    "sampan.nn": {
        **_with_small_d("AdaptiveAvgPool", "AdaptiveMaxPool", "BatchNorm", "Conv", "InstanceNorm"),
        **_with_small_d("CircularPad", "ConstantPad", "ReflectionPad", "ReplicationPad", "ZeroPad"),
        **{f"AvgPool{rank}d": f"sampan.beta.AvgPool{rank}d" for rank in (1, 2, 3)},
        **{f"MaxPool{rank}d": f"sampan.beta.MaxPool{rank}d" for rank in (1, 2, 3)},
        **{f"ConvTranspose{rank}d": f"Conv{rank}DTranspose" for rank in (1, 2, 3)},
        **{f"MaxUnpool{rank}d": f"MaxUnPool{rank}D" for rank in (1, 2, 3)},
        "Dropout2d": "Dropout2D",
        "Dropout3d": "Dropout3D",
        "GradientClipByGlobalNorm": "ClipGradByGlobalNorm",
        "GradientClipByNorm": "ClipGradByNorm",
        "GradientClipByValue": "ClipGradByValue",
        "HSigmoid": "HSigmoidLoss",
        "HuberLoss": "SmoothL1Loss",
        "LPPool1d": "LPPool1D",
        "LPPool2d": "LPPool2D",
        "Module": "Layer",
        "ModuleDict": "LayerDict",
        "ModuleList": "LayerList",
        "SiLU": "Silu",
        "UpsamplingBilinear2d": "UpsamplingBilinear2D",
        "UpsamplingNearest2d": "UpsamplingNearest2D",
        "remove_weight_norm": "utils.remove_weight_norm",
        "spectral_norm": "utils.spectral_norm",
        "weight_norm": "utils.weight_norm",
    },
    "sampan.nn.Layer": {
        "add_module": "add_sublayer",
        "clear_grad": "clear_gradients",
        "load_dict": "set_state_dict",
        "register_forward_hook": "register_forward_post_hook",
        "register_module": "add_sublayer",
        "register_parameter": "add_parameter",
        "set_dict": "set_state_dict",
    },
    "sampan.nn.functional": {
        "conv_transpose1d": "conv1d_transpose",
        "conv_transpose2d": "sampan.beta.conv_transpose2d",
        "conv_transpose3d": "conv3d_transpose",
        "hsigmoid": "sampan.beta.hsigmoid",
        "logsigmoid": "log_sigmoid",
        "pad2d": "sampan.beta.pad2d",
        "pdist": "sampan.pdist",
    },
    "sampan.optimizer": {f"{name}Optimizer": name for name in _OPTIMIZERS.split()},
    "sampan.optimizer.Optimizer": {
        "clear_gradients": "clear_grad",
        "current_step_lr": "get_lr",
        "set_dict": "set_state_dict",
    },
    "sampan.optimizer.lr": {
        **{f"{stem}LR": f"{stem}Decay" for stem in _SCHEDULES.split()},
        "LinearLrWarmup": "LinearWarmup",
        "ReduceLROnPlateau": "ReduceOnPlateau",
        "_LRScheduler": "LRScheduler",
    },
    "sampan.optimizer.lr.LRScheduler": {"set_dict": "set_state_dict"},
    "sampan.vision.transforms": {
        "RandomRotate": "RandomRotation",
        "TrivialAugmentWide": "TrivialAugment",
    },
}

# A callback may override a hook under either name.
HOOKS = {
    "on_test_begin": "on_predict_begin",
    "on_test_end": "on_predict_end",
    "on_test_batch_begin": "on_predict_batch_begin",
    "on_test_batch_end": "on_predict_batch_end",
}


def _below(parent: str, names: str) -> list[str]:
    return [f"{parent}.{name}" for name in names.split()]


# For each module: the paths in `sampan` at which Paddle has some of its public names. Each of them
# has all of those names here.
PATHS: dict[str, list[str]] = {
    "sampan": [
        "framework",
        *_below("framework", "dtype framework io random"),
        "hapi.dynamic_flops",
        "tensor",
        *_below("tensor", "attribute creation einsum logic manipulation math ops random search"),
        *_below("tensor", "linalg stat to_string"),
    ],
    "sampan.callbacks": ["hapi.callbacks"],
    "sampan.io": [
        "io.dataloader",
        *_below("io.dataloader", "batch_sampler collate dataset sampler worker"),
        "io.reader",
    ],
    "sampan.linalg": ["tensor.linalg"],
    "sampan.metric": ["metric.metrics"],
    "sampan.nn": [
        "nn.layer",
        *_below("nn.layer", "activation common container conv distance layers loss norm pooling"),
        *_below("nn.layer", "rnn transformer vision"),
        "nn.loss",
    ],
    "sampan.nn.functional": _below(
        "nn.functional", "activation common conv distance extension input loss norm pooling vision"
    ),
    "sampan.nn.initializer": _below(
        "nn.initializer",
        "assign bilinear constant dirac initializer kaiming normal orthogonal uniform xavier",
    ),
    "sampan.optimizer": [
        *_below("optimizer", "adadelta adagrad adam adamax adamw asgd lamb lbfgs momentum nadam"),
        *_below("optimizer", "radam rmsprop rprop sgd"),
    ],
    "sampan.optimizer.lr": ["optimizer.lr_scheduler"],
    "sampan.vision.models": _below("vision", "lenet mobilenetv1 mobilenetv2 resnet vgg"),
    "sampan.vision.transforms": ["vision.transforms.transforms"],
}


class _SecondName:
    """A method under another name, which follows a subclass's override of the first."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(owner if instance is None else instance, self._name)


def _find(path: str) -> Any:
    if path in sys.modules:
        return sys.modules[path]
    parent, _, name = path.rpartition(".")
    return getattr(_find(parent), name)


def _add_names(owner: Any, aliases: dict[str, str]) -> None:
    for alias, name in aliases.items():
        if isinstance(owner, type):
            setattr(owner, alias, _SecondName(name))
        else:
            path = name if name.startswith("sampan.") else f"{owner.__name__}.{name}"
            setattr(owner, alias, _find(path))
            owner.__all__.append(alias)


def _public(path: str, name: str) -> Any:
    for home, paths in PATHS.items():
        if path in paths and name in sys.modules[home].__all__:
            return getattr(sys.modules[home], name)
    raise AttributeError(f"module 'sampan.{path}' has no attribute {name!r}")


def _add_path(home: str, path: str) -> None:
    if (full := f"sampan.{path}") not in sys.modules:
        module = sys.modules[full] = ModuleType(full, f"The public names of `{home}`.")
        vars(module)["__all__"] = sys.modules[home].__all__
        parent, _, name = full.rpartition(".")
        # `tensor.einsum` is a module and a function, and the function wins.
        if not hasattr(sys.modules[parent], name):
            setattr(sys.modules[parent], name, module)
    # Copying the names in would hide builtins, such as `sum`, from the module's own code.
    vars(sys.modules[full])["__getattr__"] = functools.partial(_public, path)


def install(package: str) -> None:
    """Add the names and paths of `sampan`, or of a package in `vision`, which loads later."""

    def belongs(path: str) -> bool:
        return package == (path if path.startswith("sampan.vision") else "sampan")

    for owner in filter(belongs, NAMES):
        _add_names(_find(owner), NAMES[owner])
    for home in filter(belongs, PATHS):
        for path in PATHS[home]:
            _add_path(home, path)


def pair_hooks(callback: type) -> None:
    """Give each hook that a class defines under one name its other name too."""
    for pair in HOOKS.items():
        for name, other in (pair, pair[::-1]):
            if name in vars(callback) and other not in vars(callback):
                setattr(callback, other, vars(callback)[name])
