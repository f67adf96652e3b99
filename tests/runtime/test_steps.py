"""Opening, nesting and leaving steps."""

import pytest

import sampan
from sampan import nn, runtime


def plans_run():
    return runtime.counters()["plan_hits"] + runtime.counters()["plan_misses"]


def is_recording():
    before = plans_run()
    (sampan.ones([1]) + 1).item()
    return plans_run() > before


def test_only_ops_inside_a_step_are_recorded():
    assert not is_recording()
    with sampan.step():
        assert is_recording()
    assert not is_recording()


def test_force_eager_works_as_a_block_and_as_a_decorator():
    with sampan.step():
        with runtime.force_eager():
            assert not is_recording()
            with runtime.force_eager(False):
                assert is_recording()
        assert not runtime.force_eager()(is_recording)()
        assert is_recording()


@pytest.mark.parametrize(("setting", "misses"), [("1", "0"), ("0", "1")])
def test_the_environment_can_force_eager_execution(run_script, setting, misses):
    script = """
        with sampan.step():
            x = sampan.ones([1]) + 1
        print(x.item(), runtime.counters()["plan_misses"])
    """
    assert run_script(script, SAMPAN_EAGER=setting).split() == ["2.0", misses]


def test_nested_steps_run_as_one_plan():
    step = sampan.step()
    with step:
        x = sampan.ones([1])
        with step:
            y = x + 1
        z = y * 2
    assert (z.item(), plans_run()) == (4, 1)


def test_an_exception_leaves_what_eager_execution_would():
    x = sampan.ones([1])
    with pytest.raises(KeyError), sampan.step():
        y = x.add_(1) * 2
        raise KeyError
    assert (x.item(), y.item()) == (2, 4)
    assert not is_recording()


def test_a_wrong_shape_raises_at_the_call_and_the_step_goes_on():
    with sampan.step():
        x = sampan.ones([2, 3]) + 1
        with pytest.raises(ValueError, match=r"matmul: .*\[2, 3\]"):
            x @ x
        total = x.sum()
    assert (total.item(), plans_run()) == (12, 1)


def test_a_bad_index_raises_even_if_its_result_was_dropped():
    with pytest.raises(IndexError, match="index 7"), sampan.step():
        sampan.ones([3])[sampan.to_tensor([7])]


def test_the_first_of_two_faults_is_raised():
    x = sampan.ones([3])
    with pytest.raises(IndexError, match="index 7"), sampan.step():
        x[sampan.to_tensor([7])]
        x[sampan.to_tensor([8])]


def test_a_fault_names_its_own_op_when_it_surfaces_in_another():
    layer, x = nn.Linear(2, 2), sampan.ones([1, 2])
    message = r"^cross_entropy: label 9 .*logits \[1, 2\].*in layer CrossEntropyLoss$"
    with pytest.raises(ValueError, match=message), sampan.step():
        nn.CrossEntropyLoss()(x, sampan.to_tensor([9]))
        for _ in range(5000):
            layer(x)


def test_backward_after_a_bad_index_that_was_caught_raises_again():
    x = sampan.to_tensor([1.0, 2.0], stop_gradient=False)
    with pytest.raises(IndexError), sampan.step():
        picked = x[sampan.to_tensor([7])]
    with pytest.raises(IndexError, match="scatter_add"), sampan.step():
        picked.sum().backward()


def test_steps_that_close_out_of_order_raise_and_both_close():
    def inside_a_step():
        with sampan.step():
            yield sampan.ones([1]) + 1

    first, second = inside_a_step(), inside_a_step()
    values = [next(first), next(second)]
    with pytest.raises(RuntimeError, match="in order"):
        next(first)
    second.close()
    assert [value.item() for value in values] == [2, 2]
    assert not is_recording()
