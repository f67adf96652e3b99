"""A failed atomic step leaves no trace, and running out of memory breaks nothing."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sampan
from sampan import _engine, nn, runtime

MEBIBYTE = 1 << 20
FAILURES = {
    "label": ValueError,
    "loss": FloatingPointError,
    "python": KeyboardInterrupt,
    "memory": MemoryError,
}


def leave_room(count):
    runtime.set_memory_limit(runtime.memory()["allocated"] + count)


@pytest.fixture(params=[False, True], ids=["planned", "eager"])
def either_mode(request):
    with runtime.force_eager(request.param):
        yield


class Trainer:
    def __init__(self):
        sampan.seed(1)
        layers = [nn.Conv2D(1, 3, 3), nn.BatchNorm2D(3), nn.ReLU(), nn.Dropout(), nn.Flatten()]
        self.network = nn.Sequential(*layers, nn.Linear(12, 4))
        self.optimizer = sampan.optimizer.Adam(parameters=self.network.parameters())
        self.images = sampan.randn([2, 1, 4, 4])
        self.calls = sampan.zeros([4])

    def step(self, failure=None, interlude=lambda tensor: None):
        with runtime.atomic_step():
            self.calls[1:].add_(1)
            logits = self.network(self.images)
            interlude(logits)
            self.calls[:3].add_(self.calls[1:])
            labels = sampan.to_tensor([0, 4 if failure == "label" else 3])
            loss = nn.functional.cross_entropy(logits, labels) / (failure != "loss")
            _engine.require_finite(loss)
            loss.backward()
            interlude(loss)
            if failure == "python":
                raise KeyboardInterrupt
            if failure == "memory":
                leave_room(3 * MEBIBYTE)
                self.held = [sampan.ones([MEBIBYTE // 2]) for _ in range(2)]
            self.optimizer.step()
            self.optimizer.clear_grad()

    def state(self):
        tensors = [*self.network.state_dict().values(), *self.optimizer.state_dict().values()]
        tensors += [self.calls, *(parameter.grad for parameter in self.network.parameters())]
        values = [x.numpy().tobytes() for x in tensors if sampan.is_tensor(x)]
        return values, sampan.get_rng_state()


def read_on_another_thread(tensor):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tensor.numpy).result()


@pytest.mark.usefixtures("either_mode")
@pytest.mark.parametrize("interlude", [id, np.asarray, read_on_another_thread])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_atomic_step_leaves_no_trace(failure, interlude):
    undisturbed = Trainer()
    for _ in range(2):
        undisturbed.step(None, interlude)
    expected = undisturbed.state()

    trainer = Trainer()
    trainer.step(None, interlude)
    before = trainer.state()
    with pytest.raises(FAILURES[failure]):
        trainer.step(failure, interlude)
    assert trainer.state() == before
    runtime.set_memory_limit(None)
    trainer.step(None, interlude)
    assert trainer.state() == expected


@pytest.mark.usefixtures("either_mode")
@pytest.mark.parametrize("interlude", [id, np.asarray])
@pytest.mark.parametrize("earlier_steps", [0, 1])
def test_updates_in_the_middle_of_a_failed_step_are_undone(interlude, earlier_steps):
    def train(failures):
        weights = [sampan.to_tensor([1.0, value], stop_gradient=False) for value in (2.0, 3.0)]
        optimizers = [sampan.optimizer.Adam(0.1, parameters=[weight]) for weight in weights]
        for fails in failures:
            expected = pytest.raises(FloatingPointError, match="an updated weight is NaN")
            outcome = expected if fails else contextlib.nullcontext()
            with outcome, runtime.atomic_step(updates_last=False):
                for player, divisor in [(0, 1), (0, 1), (1, 1), (1, not fails)]:
                    ((weights[0] * weights[1]).sum() / divisor).backward()
                    optimizers[player].step()
                    _engine.clear_gradients(weights, True)
                    interlude(weights[player])
                _engine.require_finite_parameters(weights)
        state = [x for optimizer in optimizers for x in optimizer.state_dict().values()]
        return [x.tolist() for x in weights + state if sampan.is_tensor(x)]

    before = [False] * earlier_steps
    assert train([*before, True, False]) == train([*before, False])


def test_an_exception_after_a_recorded_update_cancels_it():
    weight = sampan.to_tensor([1.0], stop_gradient=False)
    with pytest.raises(KeyError), runtime.atomic_step():
        weight.sum().backward()
        sampan.optimizer.SGD(1.0, [weight]).step()
        raise KeyError
    assert (weight.item(), weight.grad) == (1, None)


@pytest.mark.usefixtures("either_mode")
def test_a_failed_atomic_step_puts_back_the_gradients_that_waited():
    weight = sampan.to_tensor([1.0], stop_gradient=False)
    (weight * 2).backward()
    with pytest.raises(KeyError), runtime.atomic_step():
        weight.grad.scale_(5.0)
        (weight * 3).backward()
        weight.clear_gradient()
        (weight * 4).backward()
        raise KeyError
    assert weight.grad.item() == 2


@pytest.mark.usefixtures("either_mode")
@pytest.mark.parametrize("inner", [sampan.step, runtime.atomic_step])
def test_a_failed_atomic_step_undoes_the_steps_inside_it(inner):
    x = sampan.zeros([1])
    with pytest.raises(KeyError), runtime.atomic_step():
        with inner():
            x.add_(1)
        raise KeyError
    assert x.item() == 0


@pytest.mark.usefixtures("either_mode")
@pytest.mark.parametrize("outer", [sampan.step, runtime.atomic_step])
def test_a_failed_atomic_step_keeps_the_work_of_the_step_around_it(outer):
    x = sampan.zeros([1])
    with outer():
        y = x.add_(1) * 2
        with pytest.raises(KeyError), runtime.atomic_step():
            x.add_(10)
            y.add_(10)
            raise KeyError
        x.add_(y)
    assert (x.item(), y.item()) == (3, 2)


class Outer(nn.Layer):
    def forward(self, x):
        return x.T @ x


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step, runtime.atomic_step])
@pytest.mark.parametrize("size", [1024, 1 << 20], ids=["beyond_what_is_left", "beyond_the_limit"])
def test_an_allocation_that_cannot_be_met_names_the_op_the_shapes_and_the_layer(scope, size):
    network = nn.Sequential(("first", nn.ReLU()), ("outer", Outer()))
    x, ballast = sampan.ones([1, size]), sampan.ones([2 * MEBIBYTE])
    leave_room(MEBIBYTE + 4 * size)
    message = rf"matmul: out of memory.*\[{size}, 1\].*\[1, {size}\].*in layer .*outer"
    with pytest.raises(MemoryError, match=message), scope():
        network(x).max().item()
    with scope():
        assert network(ballast[:3].reshape([1, 3])).sum().item() == 9


def test_results_of_a_step_that_ran_out_of_memory_say_so():
    x = sampan.ones([1])
    leave_room(3 * MEBIBYTE)
    with pytest.raises(MemoryError), sampan.step():
        x.add_(1)
        results = [sampan.ones([MEBIBYTE // 2]) for _ in range(2)]
    for use in (np.asarray, sampan.neg):
        with pytest.raises(RuntimeError, match="has no value"):
            use(results[0])
    assert x.item() == 1


def test_cached_memory_is_given_up_before_an_allocation_is_refused():
    leave_room(5 * MEBIBYTE)
    for size in (MEBIBYTE, MEBIBYTE // 2, MEBIBYTE):
        with sampan.step():
            total = sampan.ones([size]).sum()
        assert total.item() == sampan.ones([size]).sum().item() == size


def test_a_negative_memory_limit_is_refused():
    with pytest.raises(ValueError, match="negative"):
        runtime.set_memory_limit(-1)
