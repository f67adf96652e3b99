"""Gradients: asking for them, watching them, and defining your own."""

from sampan.autograd.check import gradcheck
from sampan.autograd.gradients import backward, grad, hessian, jacobian
from sampan.autograd.hooks import saved_tensors_hooks
from sampan.autograd.mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from sampan.autograd.py_layer import PyLayer, PyLayerContext

__all__ = [
    "PyLayer",
    "PyLayerContext",
    "backward",
    "enable_grad",
    "grad",
    "gradcheck",
    "hessian",
    "is_grad_enabled",
    "jacobian",
    "no_grad",
    "saved_tensors_hooks",
    "set_grad_enabled",
]
