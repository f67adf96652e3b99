"""Containers, parameters, and the less common methods of a layer."""

import importlib

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.nn import initializer


def sizes(layers):
    return [(name, layer.weight.size) for name, layer in layers.named_children()]


def test_lists_number_their_layers_again_and_keep_given_names():
    layers = nn.LayerList(nn.Linear(1, size) for size in (1, 2, 3))
    layers.insert(-1, nn.Linear(1, 4))
    del layers[0]
    layers += [nn.Linear(1, 5)]
    assert layers.pop(1).weight.size == 4
    assert sizes(layers) == [("0", 2), ("1", 3), ("2", 5)]
    named = nn.Sequential({"a": nn.Linear(1, 1), "b": nn.Linear(1, 2)}).insert(0, nn.Linear(1, 3))
    del named["a"]
    assert sizes(named) == [("0", 3), ("b", 2)]
    with pytest.raises(IndexError, match="position 9"):
        layers.insert(9, nn.ReLU())


def test_dicts_and_parameter_lists_belong_to_the_network():
    net = nn.Layer()
    net.heads = nn.LayerDict({"keys": nn.Linear(1, 1, bias_attr=False), "b": nn.ReLU()})
    net.gains = nn.ParameterList([nn.Parameter(sampan.ones([2]))])
    net.named = nn.ParameterDict([("x", nn.Parameter(sampan.ones([1]), requires_grad=False))])
    assert list(net.state_dict()) == ["heads.keys.weight", "gains.0", "named.x"]
    assert [p.trainable for p in net.parameters()] == [True, True, False]
    del net.heads["b"]
    assert (list(net.heads.keys()), "b" in net.heads, net.gains[-1].size) == (["keys"], False, 2)
    with pytest.raises(TypeError, match="must be a Parameter"):
        net.gains.append(sampan.ones([1]))


def test_a_part_may_have_the_name_of_a_method():
    net = nn.Layer()
    net.modules = part = nn.Linear(1, 1)
    assert net.modules is part
    assert list(net.state_dict()) == ["modules.weight", "modules.bias"]
    del net.modules
    assert list(net.modules()) == [net]


def test_parts_are_found_and_replaced_by_path():
    net = nn.Sequential(("body", nn.Sequential(nn.Linear(1, 1))))
    assert net.get_parameter("body.0.bias") is net[0][0].bias
    net.set_sublayer("body.0", nn.ReLU(), strict=True)
    assert isinstance(net.get_sublayer("body.0"), nn.ReLU)
    with pytest.raises(AttributeError, match="no buffer"):
        net.get_buffer("body.0.count")


def test_hooks_may_come_first_see_keywords_and_run_after_a_failure():
    layer, seen = nn.Linear(1, 1, initializer.Constant(1.0)), []
    layer.register_forward_post_hook(lambda _, inputs, output: output + 1)
    layer.register_forward_post_hook(lambda _, inputs, output: output * 2, prepend=True)
    layer.register_forward_pre_hook(lambda _, __, named: ((named["x"],), {}), with_kwargs=True)
    layer.register_forward_post_hook(lambda *given: seen.append(given[2]), always_call=True)
    assert layer(x=sampan.to_tensor([3.0])).item() == 7
    with pytest.raises(ValueError, match="linear"):
        layer(x=sampan.ones([2]))
    assert seen[1:] == [None]


def test_a_state_dict_hook_changes_what_is_saved_but_not_where_it_loads():
    layer = nn.Linear(1, 1)
    layer.register_state_dict_hook(lambda state: {key: x + 1 for key, x in state.items()})
    layer.set_state_dict(layer.state_dict())
    assert layer.bias.item() == 1
    layer.set_state_dict({p.name: p * 0 for p in layer.parameters()}, use_structured_name=False)
    assert layer.bias.item() == 0
    with pytest.raises(ValueError, match="lacks: extra"):
        layer.load_state_dict({**layer.state_dict(), "extra": 1})


def test_half_types_leave_batch_norms_out_unless_told():
    net = nn.Sequential(nn.Linear(1, 1), nn.BatchNorm1D(1))

    def types(net):
        return [layer.weight.dtype.name for layer in net]

    assert types(net.bfloat16()) == ["bfloat16", "float32"]
    assert types(net.float16(nn.Linear)) == ["bfloat16", "float16"]
    assert types(net.float()) == ["float32", "float32"]
    assert types(net.double().train(False)) == ["float64", "float64"]


def test_the_global_initializer_beats_defaults_but_not_attributes():
    initializer.set_global_initializer(initializer.Constant(3.0))
    try:
        layers = nn.Conv2D(1, 1, 1), nn.Linear(1, 1, initializer.Constant(5.0))
    finally:
        initializer.set_global_initializer(None)
    assert [p.item() for layer in layers for p in layer.parameters()] == [3, 0, 5, 0]
    assert nn.Linear(1, 1).weight.item() != 3


def test_structured_initialisers():
    def drawn(kind, *shape):
        return sampan.create_parameter(shape, "float32", attr=kind).numpy()

    for tent in [0.25, 0.75, 0.75, 0.25], [0.5, 1, 0.5]:
        kernel = drawn(initializer.Bilinear(), 2, 1, len(tent), len(tent))
        np.testing.assert_array_equal(kernel[1, 0], np.outer(tent, tent))
    wide = drawn(initializer.Orthogonal(2.0), 3, 2, 4).reshape(3, 8)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-5)
    x = sampan.randn([1, 4, 3, 3])
    same = nn.Conv2D(4, 4, 3, padding=1, groups=2, weight_attr=initializer.Dirac(2))
    np.testing.assert_allclose(same(x).numpy(), x.numpy(), atol=1e-5)


@pytest.mark.parametrize(
    "path",
    [
        "layer.common.Embedding",
        "layer.loss.MSELoss",
        "layer.rnn.LSTMCell",
        "layer.transformer.MultiHeadAttention",
        "functional.common.interpolate",
        "functional.sdpa.scaled_dot_product_attention",
    ],
)
def test_deep_import_paths_are_paddles(path):
    module, _, name = path.rpartition(".")
    public = nn.functional if name.islower() else nn
    assert getattr(importlib.import_module(f"sampan.nn.{module}"), name) is getattr(public, name)
