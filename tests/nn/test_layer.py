"""Layer and its containers."""

import copy
import pickle

import numpy as np
import pytest

import sampan
from sampan import nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([1])
        self.body = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1D(3))
        self.register_buffer("count", sampan.zeros([1], "int64"))
        self.register_buffer("cache", sampan.zeros([1]), persistable=False)

    def forward(self, x):
        return self.body(x) * self.gain


NORM = [f"body.1.{key}" for key in ("weight", "bias", "_mean", "_variance")]
BODY = ["body.0.weight", "body.0.bias", *NORM]


def snapshot(layer):
    return {key: value.tolist() for key, value in layer.state_dict().items()}


def test_members_are_listed_by_path_in_order():
    net = Net()
    assert [name for name, _ in net.named_parameters()] == ["gain", *BODY]
    assert [name for name, _ in net.named_buffers()] == ["count", "cache"]
    assert [name for name, _ in net.named_sublayers()] == ["body", "body.0", "body.1"]
    assert list(net.state_dict()) == ["gain", "count", *BODY]
    assert (list(net.children()), len(net.parameters(False))) == ([net.body], 1)
    assert {"gain", "body", "count"} <= set(dir(net))


def test_a_shared_layer_has_its_parameters_once_and_its_keys_twice():
    shared = nn.Linear(1, 1)
    net = nn.Sequential(shared, shared)
    assert (len(net.parameters()), len(net.sublayers()), len(net.state_dict())) == (2, 1, 4)


def test_a_reference_to_the_parent_does_not_loop():
    net = Net()
    net.body[0].owner = net
    visited = []
    net.eval().apply(visited.append)
    assert (len(net.parameters()), len(visited)) == (7, 4)
    assert repr(net).count("Linear") == 1


def test_members_can_be_replaced_and_removed():
    net = Net()
    net.body = nn.Linear(1, 1, bias_attr=False)
    net.gain = None
    net.count = sampan.ones([1])
    del net.cache
    assert list(net.state_dict()) == ["count", "body.weight"]
    assert net.buffers()[0] is net.count


def test_a_plain_tensor_cannot_silently_replace_a_parameter():
    with pytest.raises(TypeError, match="set_value"):
        Net().gain = sampan.ones([1])


def test_forgetting_the_base_constructor_is_explained():
    class Forgetful(nn.Layer):
        def __init__(self):
            self.fc = nn.Linear(1, 1)

    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Forgetful()


def test_modes_reach_every_layer_and_apply_visits_children_first():
    net, modes = Net(), []
    net.eval().body[0].train()
    net.apply(lambda layer: modes.append((type(layer).__name__, layer.training)))
    assert modes == [
        ("Linear", True),
        ("BatchNorm1D", False),
        ("Sequential", False),
        ("Net", False),
    ]


def test_errors_name_the_layer_and_only_while_it_runs():
    with pytest.raises(ValueError, match=r"linear: .*\[4, 5\].*, in layer body\.0$"):
        Net()(sampan.ones([4, 5]))
    with pytest.raises(ValueError, match=r"\)$"):
        sampan.ones([2]) + sampan.ones([3])


def test_hooks_replace_inputs_and_outputs_in_order_until_removed():
    layer, x = nn.Identity(), sampan.ones([1])
    first = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1)
    layer.register_forward_pre_hook(lambda _, inputs: (inputs[0] * 3,))
    layer.register_forward_post_hook(lambda _, inputs, output: None)
    once = layer.register_forward_post_hook(lambda _, inputs, output: once.remove() and -output)
    assert [layer(x).item(), layer(x).item()] == [-6, 6]
    first.remove()
    assert layer(x).item() == 3


def test_to_converts_floats_and_keeps_the_same_parameters():
    net = Net()
    gain = net.gain
    net.to(dtype="float64")(sampan.rand([4, 2], "float64")).backward()
    assert net.gain is gain
    assert (gain.grad.dtype, net.cache.dtype) == (sampan.float64,) * 2
    assert (net.count.dtype, net.body[1]._mean.trainable) == (sampan.int64, False)


def test_to_refuses_to_round_parameters_to_integers():
    with pytest.raises(TypeError, match="int32"):
        Net().to(dtype="int32")


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_equal_and_independent(copier):
    net = Net()
    net.body[0].bias.trainable = False
    twin = copier(net)
    before = snapshot(net)
    assert snapshot(twin) == before
    twin(sampan.rand([4, 2])).backward()
    assert (snapshot(net), net.gain.grad, twin.body[0].bias.grad) == (before, None, None)
    assert (type(twin.gain), twin.gain.grad.shape) == (type(net.gain), [1])


def test_state_loads_from_tensors_or_arrays_as_a_copy():
    source, net = Net(), Net()
    state = source.state_dict()
    state["gain"] = state["gain"].numpy().astype("float64")
    assert net.set_state_dict({**state, "extra": 1}) == ([], ["extra"])
    assert (snapshot(net), net.gain.dtype) == (snapshot(source), sampan.float32)
    source.count.fill_(5)
    assert net.count.item() == 0


def test_state_may_swap_a_networks_own_tensors():
    net = nn.BatchNorm1D(1)
    net.set_state_dict({**net.state_dict(), "weight": net.bias, "bias": net.weight})
    assert (net.weight.item(), net.bias.item()) == (0, 1)


def flawed_state():
    state = Net().state_dict()
    del state["gain"]
    return {**state, "body.1.bias": np.zeros(9)}


def test_missing_and_misshapen_keys_raise_and_change_nothing():
    net = Net()
    before = snapshot(net)
    with pytest.raises(ValueError, match=r"lacks gain; body.1.bias is \[9\].*\[3\]"):
        net.set_state_dict(flawed_state())
    assert snapshot(net) == before


def test_a_partial_load_reports_what_it_left():
    net, state = Net(), flawed_state()
    assert net.set_state_dict(state, strict=False) == (["gain", "body.1.bias"], [])
    assert net.body[0].weight.tolist() == state["body.0.weight"].tolist()


@pytest.mark.parametrize("state", [{}, {"model.gain": np.zeros(1)}, {"gain": np.zeros(2)}])
def test_a_state_that_matches_nothing_always_raises(state):
    with pytest.raises(ValueError, match="does not fit"):
        Net().set_state_dict(state, strict=False)


def test_sequential_runs_in_order_and_is_indexed_by_position_name_or_slice():
    net = nn.Sequential(("flip", nn.LeakyReLU(-2)), nn.ReLU6()).append(nn.Identity())
    assert net(sampan.to_tensor([-1.0, -5.0])).tolist() == [2, 6]
    assert net["flip"] is net[0] is net[-3]
    assert net[:1](sampan.to_tensor([-5.0])).item() == 10
    net[1] = nn.Tanh()
    assert [type(layer) for layer in net] == [nn.LeakyReLU, nn.Tanh, nn.Identity]
    with pytest.raises(IndexError):
        net[3]


def test_containers_refuse_what_is_not_a_layer_and_repeated_names():
    with pytest.raises(TypeError, match="must be a Layer"):
        nn.Sequential([nn.ReLU(), nn.ReLU()])
    with pytest.raises(ValueError, match="two layers"):
        nn.Sequential(("a", nn.ReLU()), ("a", nn.ReLU()))


def test_a_layer_list_registers_its_layers():
    layers = nn.LayerList(nn.Linear(1, 1, bias_attr=False) for _ in range(2))
    layers.extend(layers[:1])
    assert list(layers.state_dict()) == ["0.weight", "1.weight", "2.weight"]
