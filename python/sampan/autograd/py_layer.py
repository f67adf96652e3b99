"""Ops whose forward and backward passes are written in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sampan import _engine
from sampan.autograd.gradients import listed
from sampan.autograd.hooks import checked_tensor
from sampan.autograd.mode import no_grad
from sampan.tensor.arguments import op_error

if TYPE_CHECKING:
    from sampan.tensor.tensor import Tensor


def replaced(value: Any, replace: Callable[[Any], Any], kind: type = _engine.TensorBase) -> Any:
    """Return the value with others for its tensors, which may lie in lists and tuples."""
    if isinstance(value, list | tuple):
        items = [replaced(item, replace, kind) for item in value]
        return getattr(value, "_make", type(value))(items)
    return replace(value) if isinstance(value, kind) else value


def _found(value: Any, kind: type = _engine.TensorBase) -> list[Any]:
    found: list[Any] = []
    replaced(value, found.append, kind)
    return found


class _Stub:
    """Stands for a tensor without keeping it alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.shape, self.dtype = _engine.shape(tensor), tensor.dtype
        self.wants_gradient = _engine.requires_gradient(tensor)


class PyLayerContext:
    """What a `PyLayer`'s forward leaves for its backward. Other values go in attributes."""

    def __init__(self) -> None:
        self._saved: tuple[Any, ...] = ()
        self._constants: list[Tensor] = []
        self._materializes = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keep tensors until the backward pass, which raises if one was overwritten."""
        self._saved = tensors

    def saved_tensor(self) -> tuple[Any, ...]:
        """Return what `save_for_backward` was given."""
        return self._saved

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Say that these outputs or saved tensors have no gradient, as a mask has none."""
        self._constants += args

    def mark_not_inplace(self, *args: Tensor) -> None:
        """Say that these inputs are returned unchanged. Sampan also sees that by itself."""

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether an output without a gradient gives `backward` zeros, or else None."""
        self._materializes = value


class _Call:
    """The gradient rule of one call. It holds no tensor, so it makes no cycle with its node."""

    def __init__(
        self, layer: type[PyLayer], context: PyLayerContext, arguments: list[Any], outputs: Any
    ) -> None:
        self.layer, self.context = layer, context
        self.arguments = [replaced(argument, _Stub) for argument in arguments]
        self.outputs = [replaced(each, _Stub) for each in listed(outputs) if _found(each)]
        self.saved = replaced(context._saved, _Stub)

    def __call__(self, incoming: list[Tensor | None], saved: list[Tensor]) -> list[Tensor | None]:
        gradients, tensors = iter(incoming), iter(saved)

        def gradient_of(output: _Stub) -> Tensor | None:
            gradient = next(gradients) if output.wants_gradient else None
            if gradient is None and self.context._materializes:
                return _engine.full(output.shape, 0, output.dtype)
            return gradient

        self.context._saved = replaced(self.saved, lambda _: next(tensors), _Stub)
        try:
            arguments = replaced(self.outputs, gradient_of, _Stub)
            outgoing = self.layer.backward(self.context, *arguments)
        finally:
            self.context._saved = ()
        return self._checked(outgoing)

    def _checked(self, outgoing: Any) -> list[Tensor | None]:
        name, given = self.layer.__name__, listed(outgoing)
        is_one_list = len(self.arguments) == 1 and not isinstance(self.arguments[0], _Stub)
        if is_one_list and len(given) == len(self.arguments[0]) and len(given) > 1:
            given = [given]
        if len(given) != len(self.arguments):
            problem = f"one gradient for each of forward's {len(self.arguments)} tensor arguments"
            raise op_error(name, f"backward must return {problem}, not {len(given)}")
        checked: list[Tensor | None] = []
        for i, (argument, gradients) in enumerate(zip(self.arguments, given, strict=True)):
            stubs = _found(argument, _Stub)
            parts = [None] * len(stubs) if gradients is None else listed(gradients)
            if len(parts) != len(stubs):
                raise op_error(name, f"gradient {i} must be a list of {len(stubs)} tensors")
            checked += [
                checked_tensor(name, f"gradient {i}", part, stub.shape)
                if part is not None and stub.wants_gradient
                else None
                for stub, part in zip(stubs, parts, strict=True)
            ]
        return checked


class PyLayer:
    """An op with a gradient of your own. Define both static methods, and call `apply`.

    `backward` gets a gradient for each tensor that `forward` returned, and returns one, or None,
    for each argument that was a tensor or a list of them. If it computes with tensor ops on saved
    inputs and outputs, there are second derivatives too.

    >>> class StraightThrough(sampan.autograd.PyLayer):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x.floor()
    ...     @staticmethod
    ...     def backward(ctx, gradient):
    ...         return gradient
    >>> x = sampan.to_tensor([1.5], stop_gradient=False)
    >>> sampan.grad(StraightThrough.apply(x), x)[0].item()
    1.0
    """

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. No history is recorded here."""
        raise NotImplementedError("a PyLayer must define forward")

    @staticmethod
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        """Compute the inputs' gradients from the outputs'."""
        raise NotImplementedError("a PyLayer must define backward")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and make `backward` the gradient of its outputs."""
        context = PyLayerContext()
        arguments = [value for value in (*args, *kwargs.values()) if _found(value)]
        inputs = _found(arguments)
        versions = {id(x): _engine.storage_version(x) for x in inputs}
        first_serial = _engine.next_storage_serial()
        with no_grad():
            outputs = cls.forward(context, *args, **kwargs)
        learned = [x for x in inputs if not x.stop_gradient]
        if not _engine.gradients_enabled() or not learned:
            return outputs

        constants = set(map(id, context._constants))
        results: list[Tensor] = []
        places: dict[int, int] = {}
        overwritten: list[tuple[Tensor, Tensor]] = []

        def as_result(output: Tensor) -> Tensor:
            # A tensor of its own, so that one that the context keeps does not keep the context.
            result = output.detach()
            if id(output) in constants or not output.is_floating_point():
                return result
            if versions.get(id(output), version := _engine.storage_version(output)) != version:
                overwritten.append((output, result := result.clone()))
                del versions[id(output)]
            if id(output) not in versions:
                places[id(output)] = len(results)
            result.stop_gradient = False
            results.append(result)
            return result

        def describe(x: Tensor) -> tuple[Tensor, int, bool]:
            if id(x) in places:
                return results[places[id(x)]].detach(), places[id(x)], False
            serial = _engine.storage_serial(x)
            is_view = id(x) not in versions and serial in map(_engine.storage_serial, learned)
            is_computed = serial >= first_serial or is_view
            return x, -1, is_computed and x.is_floating_point() and id(x) not in constants

        outputs = replaced(outputs, as_result)
        if not _found(outputs):
            problem = "forward must return a tensor, or a tuple or list with some"
            raise op_error(cls.__name__, problem, TypeError)
        call = _Call(cls, context, arguments, outputs)
        saved = [describe(x) for x in _found(context._saved)]
        context._saved, context._constants = (), []
        _engine.record_py_layer(cls.__name__, inputs, results, saved, call)
        for target, result in overwritten:
            _engine.assign(target, result)
        return outputs
