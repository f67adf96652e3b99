"""Evaluate the same expressions in Sampan and in Paddle, and compare all that they give.

An expression sees `paddle`, `nn`, `F`, `np`, whatever its prelude defines, and the given arrays as
new tensors. The gradients of the float ones are compared too, except where a name ends in `_`.
"""

import functools

import numpy as np

import sampan
from peers import run_in_peer

PROGRAM = """
nn, F = paddle.nn, paddle.nn.functional
exec(prelude, globals())

def evaluate(expression):
    code = compile(expression, "<case>", "eval")
    inputs = {
        name: paddle.to_tensor(array, stop_gradient=array.dtype.kind != "f" or name[-1] == "_")
        for name, array in arrays.items()
        if name in code.co_names
    }
    outputs = eval(code, {**globals(), **inputs})
    outputs = outputs if isinstance(outputs, (list, tuple)) else [outputs]
    found = {f"output {i}": output.numpy() for i, output in enumerate(outputs)}
    total = None
    for output in outputs:
        if not output.stop_gradient and output.is_floating_point():
            weights = np.cos(np.arange(int(np.prod(output.shape)))).reshape(list(output.shape))
            term = (output * paddle.to_tensor(weights).astype(output.dtype)).sum()
            total = term if total is None else total + term
    if total is not None:
        total.backward()
    for name, tensor in inputs.items():
        if not tensor.stop_gradient:
            unused = tensor.grad is None
            found[f"gradient of {name}"] = 0 * arrays[name] if unused else tensor.grad.numpy()
    return found

for number, expression in enumerate(expressions):
    try:
        found = evaluate(expression)
    except Exception as error:
        found = {"error": np.array(f"{type(error).__name__}: {error}"[:400])}
    results.update({f"{number}:{key}": value for key, value in found.items()})
"""


class Oracle:
    """Runs Paddle once, for all the expressions, when the first is checked."""

    def __init__(self, expressions, arrays, prelude=""):
        self.expressions = [line.strip() for line in expressions.splitlines() if line.strip()]
        self._arrays = arrays
        self._source = f"expressions = {self.expressions!r}\nprelude = {prelude!r}\n{PROGRAM}"

    @functools.cached_property
    def _results(self):
        theirs = run_in_peer("paddle", f"import paddle\n{self._source}", self._arrays)
        ours = {}
        names = {"paddle": sampan, "np": np, "arrays": self._arrays, "results": ours}
        default = sampan.get_default_dtype()
        try:
            exec(self._source, names)
        finally:
            sampan.set_default_dtype(default)
        return ours, theirs

    def check(self, expression):
        prefix = f"{self.expressions.index(expression)}:"
        ours, theirs = (
            {key.removeprefix(prefix): side[key] for key in side if key.startswith(prefix)}
            for side in self._results
        )
        assert "error" not in theirs, f"Paddle raised {theirs['error']}"
        assert "error" not in ours, f"Sampan raised {ours['error']}"
        assert ours.keys() == theirs.keys()
        for key, expected in theirs.items():
            # Paddle holds settings such as epsilon in float32, even for float64 tensors.
            tolerance = 2e-7 if expected.dtype == np.float64 else 2e-5
            np.testing.assert_allclose(
                ours[key], expected, tolerance, tolerance, err_msg=key, strict=True
            )
