"""The rules of differentiation, and how in-place writes fit in."""

import threading

import pytest

import sampan


def leaf(*values):
    return sampan.to_tensor(values, "float32", stop_gradient=False)


def test_only_leaves_that_ask_get_a_gradient():
    x, data = leaf(2), sampan.to_tensor([3.0])
    product = x * data
    product.backward()
    assert (x.grad.tolist(), data.grad, product.grad) == ([3], None, None)
    assert (x.is_leaf, product.is_leaf, product.stop_gradient) == (True, False, False)
    assert all(result.stop_gradient for result in (data * 2, x > 0, x.argmax(), x.cast("int32")))


def test_detach_and_stop_gradient_cut_the_path():
    x = leaf(2)
    stopped = x * 10
    stopped.stop_gradient = True
    (x * x.detach() + stopped).backward()
    assert x.grad.tolist() == [2]


def test_backward_without_history_raises():
    with pytest.raises(RuntimeError, match="stop_gradient"):
        sampan.ones([1]).backward()


def test_gradients_accumulate_until_cleared():
    x = leaf(1, 2)
    (x * x + x).backward()
    (x * 10).backward(sampan.to_tensor([1.0, 2.0]))
    assert x.grad.tolist() == [13, 25]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]
    x.clear_gradient(set_to_zero=False)
    assert x.grad is None


def test_gradients_share_memory_with_nothing():
    x, y, seed = leaf(1), leaf(2), sampan.ones([1])
    (x + y).backward(seed)
    x.grad.scale_(5)
    assert (x.grad.item(), y.grad.item(), seed.item()) == (5, 1, 1)


def test_a_gradient_takes_the_type_of_its_leaf():
    x = leaf(1)
    (x * sampan.full([3], 2, "float64")).backward()
    assert (x.grad.dtype, x.grad.tolist()) == (sampan.float32, [6])


def test_gradients_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"backward.*\[2\].*\[3\]"):
        leaf(1, 2).backward(sampan.ones([3]))
    with pytest.raises(ValueError, match=r"\[2\].*\[3\]"):
        leaf(1, 2).grad = sampan.ones([3])


def test_a_second_pass_needs_retain_graph():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 12
    with pytest.raises(RuntimeError, match="multiply.*retain_graph"):
        y.backward()


def test_a_deep_chain_overflows_no_stack_when_run_or_dropped():
    x = leaf(1)
    run, dropped = x, x
    for _ in range(100_000):
        run, dropped = run + 1, dropped * 1
    del dropped
    run.backward()
    assert x.grad.item() == 1


def test_shared_results_are_visited_once():
    x = y = leaf(1)
    for _ in range(100):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**100


def test_no_grad_works_as_a_block_and_a_decorator():
    x = leaf(1)
    with sampan.no_grad():
        assert (x * 2).stop_gradient and x[0].stop_gradient
        with sampan.enable_grad():
            assert not (x * 2).stop_gradient
    for decorator in sampan.no_grad, sampan.no_grad():
        assert decorator(lambda: x * 2)().stop_gradient
    with sampan.set_grad_enabled(False):
        assert not sampan.is_grad_enabled()
    assert sampan.is_grad_enabled()


def test_no_grad_ends_with_an_exception():
    with pytest.raises(KeyError), sampan.no_grad():
        raise KeyError
    assert sampan.is_grad_enabled()


def test_no_grad_holds_for_its_thread_only():
    seen = []
    with sampan.no_grad():
        thread = threading.Thread(target=lambda: seen.append(sampan.is_grad_enabled()))
        thread.start()
        thread.join()
    assert seen == [True]


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda y: y.add_(1),
        lambda y: y[0].zero_(),
        lambda y: y.detach().zero_(),
        lambda y: y.set_value([0, 0]),
        lambda y: y.__setitem__([0], 1),
    ],
)
def test_overwriting_a_saved_tensor_raises_in_backward(overwrite):
    y = leaf(1, 2).exp()
    loss = y.sum()
    overwrite(y)
    with pytest.raises(RuntimeError, match="exp.*overwritten"):
        loss.backward()


def test_overwriting_what_no_gradient_needs_is_allowed():
    x = leaf(1)
    y = x * 2
    z = y * 3
    y.zero_()
    z.backward()
    assert x.grad.item() == 6


def test_a_leaf_changes_in_place_only_under_no_grad():
    x = leaf(1, 2)
    for target in x, x[0]:
        with pytest.raises(ValueError, match="no_grad"):
            target.add_(1)
    with sampan.no_grad():
        x[0].add_(1)
    assert (x.tolist(), x.is_leaf, x.stop_gradient) == ([2, 2], True, False)


def test_in_place_methods_return_their_target_and_keep_its_type():
    x = sampan.ones([2], "float16")
    assert x.add_(sampan.ones([2], "float64")) is x
    assert (x.dtype, x.tolist()) == (sampan.float16, [2, 2])


def test_gradients_flow_through_an_update_with_itself():
    x = leaf(3)
    y = x * 1
    y.multiply_(y).backward()
    assert x.grad.item() == 6


def test_gradients_flow_through_an_update_with_a_view_of_itself():
    x = leaf(2, 3)
    y = x * 1
    y.multiply_(y[0]).backward()
    assert x.grad.tolist() == [7, 2]


def test_a_write_into_data_gives_it_and_its_views_a_history():
    x, canvas = leaf(1, 2), sampan.zeros([2, 2])
    column = canvas[:, 1]
    canvas[0] = x * 3
    column.backward()
    assert x.grad.tolist() == [0, 3]


def test_augmented_assignment_makes_a_new_tensor():
    x = alias = leaf(1)
    x += 1
    assert (x.item(), alias.item()) == (2, 1)
