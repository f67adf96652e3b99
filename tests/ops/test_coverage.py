"""No op and no public function is without a row in the op table."""

import inspect
import sys

import sampan
from op_table import ROWS
from sampan import _engine
from sampan.nn import functional
from sampan.tensor.methods import Methods


def run_rows():
    for row in ROWS:
        for result in row.call(row.tensors(row.draw("small", "float32"), "float32")):
            if not result.stop_gradient:
                result.backward(retain_graph=True)


def test_rows_reach_every_op_of_the_engine():
    before = _engine.op_calls()
    run_rows()
    unreached = {op for op, calls in _engine.op_calls().items() if calls == before[op]}
    assert unreached == {"fused_elementwise", "gathered_copies"}, (
        "add a row to tests/support/op_table_*.py"
    )


def test_planned_rows_reach_the_op_that_only_the_planner_makes():
    row = next(row for row in ROWS if row.function is functional.hardsigmoid)
    tensors = row.tensors(row.draw("small", "float32"), "float32")
    with sampan.step():
        results = row.call(tensors)
    assert results[0].shape == tensors[0].shape
    assert "fused_elementwise" in sampan.runtime.last_plan()


def test_rows_call_every_public_function_themselves():
    public = [getattr(module, name) for module in (sampan, functional) for name in module.__all__]
    methods = [
        method
        for method in (vars(sampan.Tensor) | vars(Methods)).values()
        if getattr(method, "__module__", None) != sampan.Tensor.__module__
    ]
    uncalled = {
        function.__code__
        for function in public + methods
        if inspect.isfunction(function)
        and function.__module__.startswith(("sampan.tensor.", "sampan.nn.functional."))
    }
    assert len(uncalled) > 90

    def note(frame, event, argument):
        if event == "call" and frame.f_back.f_globals["__name__"].startswith("op_table"):
            uncalled.discard(frame.f_code)

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        run_rows()
    finally:
        sys.setprofile(previous)
    assert sorted(code.co_name for code in uncalled) == []
