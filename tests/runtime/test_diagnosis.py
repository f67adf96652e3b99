"""A non-finite loss or gradient is traced to the op that began it."""

import numpy as np
import pytest

import sampan
from sampan import _engine, nn, runtime
from sampan.nn import functional as F

MASK = np.array([0, -np.inf, 0], "float32")
MEBIBYTE = 1 << 20


class Function(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def read(x):
    x.numpy()
    return x


class Trainer:
    """`first` and `second` run in layers of those names, between two linear ones."""

    def __init__(self, first, second=lambda x: x, reads=False):
        peek = read if reads else lambda x: x
        self.network = nn.Sequential(
            ("stem", nn.Linear(4, 3)),
            ("norm", nn.BatchNorm1D(3)),
            ("dropout", nn.Dropout(0.01)),
            ("first", Function(lambda x: peek(first(peek(x))))),
            ("second", Function(second)),
            ("head", nn.Linear(3, 2)),
        )
        self.optimizer = sampan.optimizer.SGD(0.1, self.network.parameters())
        # Not at the start of its storage, and beside rows that the step must not blame.
        self.data = sampan.concat([sampan.full([2, 4], np.nan), sampan.randn([5, 4])])

    def state(self):
        tensors = [self.data, *self.network.state_dict().values()]
        return [x.numpy().tobytes() for x in tensors], sampan.get_rng_state()

    def failure(self, names=tuple):
        before = self.state()
        with pytest.raises(FloatingPointError) as caught, runtime.atomic_step(names=names):
            loss = self.network(self.data[2:]).square().mean()
            _engine.require_finite(loss)
            loss.backward()
            _engine.require_finite_gradients(self.network.parameters())
            self.optimizer.step()
        assert self.state() == before
        return str(caught.value).splitlines()[1:]


@pytest.fixture(params=["planned", "in parts", "eager"])
def trainer(request):
    with runtime.force_eager(request.param == "eager"):
        yield lambda *functions: Trainer(*functions, reads=request.param == "in parts")


def overflow(x):
    return (x.abs() + 100).exp()


def overwrite_a_column(x):
    y = x.clone()
    y[:, 0] = x[:, 0].log()
    y[:, 1] = x[:, 1].sqrt()
    y[:, 0] = 0
    return y


def log_of_host_data(x):
    values = sampan.to_tensor([-1.0, 1.0, 2.0])
    values[:] = values.log()
    return x + values


CAUSES = {
    "log": (sampan.log, r"NaN: log (x [5, 3]) in the forward pass, in layer first"),
    "overflow": (lambda x: overflow(x)[:, :1] + x, "infinity: exp (x [5, 3]) in the forward pass"),
    "gradient": (
        lambda x: (x * 0).sqrt(),
        "NaN: divide (x [5, 3], y [5, 3]) in the backward pass of sqrt, in layer first",
    ),
    "after a mask": (lambda x: (F.softmax(x + MASK) - 0.5).sqrt(), "NaN: sqrt (x [5, 3])"),
    "beside a mask": (lambda x: F.softmax(x + MASK + overflow(x)), "infinity: exp (x [5, 3])"),
    "the branch taken": (
        lambda x: sampan.where(x > 0, x.log(), (x - 1).sqrt()),
        "NaN: sqrt (x [5, 3])",
    ),
    "overwritten": (overwrite_a_column, "NaN: sqrt (x [5])"),
    "host data": (log_of_host_data, "NaN: log (x [3])"),
}


@pytest.mark.parametrize("case", CAUSES)
def test_the_op_that_led_to_the_failure_is_named(trainer, case):
    function, expected = CAUSES[case]
    first = trainer(function).failure()[0]
    assert first.startswith("The first bad op gave ")
    assert expected in first


def test_an_infinity_is_followed_to_where_it_became_nan(trainer):
    assert trainer(overflow, lambda x: x - x).failure() == [
        "The first bad op gave an infinity: exp (x [5, 3]) in the forward pass, in layer first",
        "It became NaN in subtract (x [5, 3], y [5, 3]) in the forward pass, in layer second",
    ]


def test_a_mask_is_blamed_when_it_hides_a_whole_row(trainer):
    mask = sampan.to_tensor(MASK)
    lines = trainer(lambda x: x + mask[1], F.softmax).failure(lambda: [("the mask", mask)])
    assert "the mask held an infinity on reaching add (x [5, 3], y [])" in lines[0]
    assert lines[1].startswith("It became NaN in softmax") and lines[1].endswith("layer second")


def test_bad_data_and_bad_weights_are_named_or_located(trainer):
    subject = trainer(sampan.tanh)
    with sampan.no_grad():
        subject.network.head.weight[0, 0] = np.nan
    place = "held NaN on reaching matmul (x [5, 3], y [3, 2], bias [2]) in the forward pass"
    place += ", in layer head"
    assert subject.failure() == [f"An input was bad from the start: the operand y {place}"]
    assert f": head.weight {place}" in subject.failure(subject.network.named_parameters)[0]
    subject.data[3, 1] = np.nan
    (line,) = subject.failure(lambda: [("a label", 3), ("the batch", subject.data)])
    assert "the batch held NaN" in line and line.endswith("in layer stem")


def test_the_replay_draws_the_same_random_numbers(trainer):
    def rarely_bad(x):
        noise = sampan.rand([1000])
        return x + (noise - noise.min()).log().sum()

    assert "infinity: log (x [1000])" in trainer(rarely_bad).failure()[0]


@pytest.mark.parametrize("eager", [False, True])
def test_an_update_that_overflows_is_named(eager):
    weight = sampan.to_tensor([1.0], stop_gradient=False)
    with (
        pytest.raises(FloatingPointError, match="first bad op gave an infinity: update_parameters"),
        runtime.force_eager(eager),
        runtime.atomic_step(updates_last=False),
    ):
        (weight * 1e30).backward()
        sampan.optimizer.SGD(1e30, [weight]).step()
        _engine.require_finite_parameters([weight])
    assert weight.item() == 1


def fail_after_a_chain(x):
    with pytest.raises(FloatingPointError) as caught, runtime.atomic_step():
        y = x.log()
        for _ in range(14):
            y = y + 1
        total = y.sum()
        del y
        _engine.require_finite(total)
    return str(caught.value)


def test_the_replay_frees_values_as_it_goes_and_gives_up_without_memory():
    x = -sampan.ones([MEBIBYTE // 4])
    held = runtime.memory()["allocated"]
    runtime.set_memory_limit(held + 10 * MEBIBYTE)
    assert "first bad op gave NaN: log" in fail_after_a_chain(x)
    runtime.set_memory_limit(held + 3 * MEBIBYTE // 2)
    assert fail_after_a_chain(x).endswith("the loss is NaN, so the weights were not updated")


def test_a_step_in_parts_does_not_keep_what_it_computed(trainer):
    x = sampan.ones([MEBIBYTE // 4])
    held = runtime.memory()["allocated"]
    with runtime.atomic_step():
        for _ in range(8):
            x = read(x + 1)
        assert runtime.memory()["allocated"] < held + 2 * MEBIBYTE


def test_an_error_that_was_caught_does_not_explain_the_next():
    x = sampan.to_tensor(-1.0)
    with pytest.raises(FloatingPointError) as caught, runtime.atomic_step():
        with pytest.raises(FloatingPointError), runtime.atomic_step():
            _engine.require_finite(x.log())
        _engine.require_finite(x.sqrt())
    assert "log" not in str(caught.value)


def test_the_users_own_floating_point_error_is_left_alone():
    with pytest.raises(FloatingPointError) as caught, runtime.atomic_step():
        sampan.to_tensor(-1.0).log()
        raise FloatingPointError("mine", 2)
    assert caught.value.args == ("mine", 2)


def test_fit_names_the_op_and_the_weight():
    subject = Trainer(sampan.log)
    model = sampan.Model(subject.network)
    model.prepare(subject.optimizer, lambda outputs: outputs.mean())
    with pytest.raises(FloatingPointError, match=r"gave NaN: log .* in layer first"):
        model.fit([(subject.data[2:],)], verbose=0)
    subject.network.stem.bias.set_value(np.full(3, np.inf, "float32"))
    with pytest.raises(FloatingPointError, match=r"stem\.bias held an infinity"):
        model.fit([(subject.data[2:],)], verbose=0)
