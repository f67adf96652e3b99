"""Norms, containers, and recurrent and attention layers give Paddle's keys, values and gradients.

Left out, because Paddle has no CPU kernel or is wrong there: `rms_norm`, `SyncBatchNorm`'s
values, and what docs/paddle.md lists among the differences.
"""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

generator = np.random.default_rng(0)
draw = generator.normal
ARRAYS = {
    "x": draw(size=(3, 4)),
    "y": draw(size=(3, 4)),
    "words": draw(size=(3, 5, 4)),
    "memory": draw(size=(3, 2, 4)),
    "state": draw(size=(4, 3, 3)),
    "image": draw(size=(2, 6, 3, 4)) + 1,
    "volume": draw(size=(2, 4, 2, 3, 2)),
    "scale": draw(size=6),
    "query": draw(size=(2, 3, 4, 2)),
    "key": draw(size=(2, 5, 2, 2)),
    "added_": draw(size=(3, 1, 5, 5)),
    "allowed": (generator.random((5, 5)) < 0.5) | np.eye(5, dtype=bool),
    "lengths": np.array([5, 2, 3]),
    "ids": generator.integers(0, 9, (4, 2, 3)),
    "parents": generator.integers(0, 3, (4, 2, 3)),
}

PRELUDE = """
paddle.set_default_dtype("float64")
I, U = nn.initializer, nn.utils

def flat(value):
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in flat(item)]
    return [value]

def text(words):
    return paddle.to_tensor(list(" ".join(map(str, words)).encode()), "int64")

def keys(layer):
    return text(f"{key}{list(value.shape)}" for key, value in layer.state_dict().items())

def filled(layer):
    for i, (key, value) in enumerate(layer.state_dict().items()):
        old = value.numpy()
        wave = np.sin(i + 0.5 + 1.7 * np.arange(old.size) ** 1.5).reshape(old.shape)
        value.set_value(np.array(wave + 2 * key.endswith("variance"), old.dtype))
    return layer

def loosened(x):
    return paddle.to_tensor(x.numpy(), stop_gradient=x.stop_gradient)

def run(layer, *inputs, training=True, **settings):
    '''Return the outputs of a second call, the keys, and the first call's gradients.'''
    filled(layer).train() if training else filled(layer).eval()
    loose = [loosened(x) if paddle.is_tensor(x) else x for x in inputs]
    sum(output.sin().sum() for output in flat(layer(*loose, **settings))).backward()
    gradients = [p.grad.detach().clone() for p in layer.parameters() if not p.stop_gradient]
    return [*flat(layer(*inputs, **settings)), keys(layer), *gradients]

def first_call(layer, x):
    return filled(layer)(x), keys(layer)

def cached(layer, cache_of, *inputs):
    output, cache = filled(layer)(*inputs, cache=layer.gen_cache(cache_of))
    return flat(layer(output, *inputs[1:], cache=cache))

def search(x, kind, **settings):
    paddle.set_default_dtype("float32")
    cell = kind(4, 4)
    parts = filled(nn.LayerList([cell, nn.Linear(7, 4), nn.Linear(4, 7)]))
    embed = lambda ids: parts[1](F.one_hot(ids, 7).astype("float32"))
    decoder = nn.BeamSearchDecoder(cell, 0, settings.pop("end"), 3, embed, parts[2])
    x = x.astype("float32")
    states = (x, -x) if isinstance(cell, nn.LSTMCell) else x
    results = flat(nn.dynamic_decode(decoder, states, **settings))
    paddle.set_default_dtype("float64")
    return [each.detach() for each in results]

def drawn(initializer, *shape):
    return paddle.create_parameter(list(shape), "float64", default_initializer=initializer).detach()

def gram(matrix):
    return matrix @ matrix.T

def under_global(make):
    I.set_global_initializer(I.Constant(3.0), I.Constant(2.0))
    try:
        return [parameter.detach() for parameter in make().parameters()]
    finally:
        I.set_global_initializer(None)

def edited(container, edit):
    edit(container)
    return keys(container)

def linears(count):
    return [nn.Linear(1, size + 1) for size in range(count)]

def encoder(**settings):
    return nn.TransformerEncoderLayer(4, 2, 6, 0.0, **settings)

def decoder(**settings):
    return nn.TransformerDecoderLayer(4, 2, 6, 0.0, **settings)

def attention(*inputs, **settings):
    return F.scaled_dot_product_attention(*inputs, **settings)
"""

ORACLE = Oracle(
    """
    run(nn.LayerNorm(4), words) + run(nn.LayerNorm([3, 4], 1e-3), image)
    run(nn.LayerNorm(4, bias_attr=False), x) + run(nn.LayerNorm(4, weight_attr=False), x)
    F.layer_norm(image, [6, 3, 4]), nn.LayerNorm(4, elementwise_affine=False)(x)
    run(nn.GroupNorm(2, 6), image) + run(nn.GroupNorm(1, 4, 0.25), volume)
    run(nn.GroupNorm(2, 4, data_format="NHWC"), image)
    F.group_norm(image, 3, 0.5, scale, scale * 2), F.group_norm(x.detach(), 2, 0.5)
    run(nn.InstanceNorm1D(5), words) + run(nn.InstanceNorm2D(6, 0.25), image, training=False)
    run(nn.InstanceNorm3D(4), volume)
    F.instance_norm(image, weight=scale, bias=-scale, eps=0.5)
    run(nn.BatchNorm3D(4, 0.5), volume) + run(nn.BatchNorm3D(2, data_format="NDHWC"), volume)
    run(nn.BatchNorm(6, "relu", dtype="float64"), image)
    run(nn.BatchNorm(4, dtype="float64", use_global_stats=True), x)
    run(nn.BatchNorm(4, dtype="float64"), volume, training=False)
    keys(nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm2D(2), nn.Linear(1, 1))))
    nn.LocalResponseNorm(3, 0.5)(image), F.local_response_norm(words, 4, 0.25, 0.5, 2.0)
    F.local_response_norm(image, 2, 1.0, data_format="NHWC"), F.local_response_norm(volume, 3, 1.0)
    F.normalize(image), F.normalize(x, 1, 0), F.normalize(x, 3, -1, 1.5)
    first_call(nn.SpectralNorm([2, 6, 3, 4], 1, 3, dtype="float64"), image.detach())
    run(U.spectral_norm(nn.Linear(4, 3)), x)
    run(U.spectral_norm(nn.Conv2D(6, 2, 2), n_power_iterations=2), image, training=False)
    run(U.weight_norm(nn.Conv2D(6, 2, 2)), image) + run(U.weight_norm(nn.Linear(4, 3), dim=1), x)
    run(U.weight_norm(nn.Linear(4, 3), dim=None), x)
    keys(U.weight_norm(nn.Linear(4, 3), dim=-1))
    run(U.remove_weight_norm(U.weight_norm(nn.Linear(4, 3))), x)
    U.parameters_to_vector(filled(nn.Linear(4, 3)).parameters()).detach()
    F.dropout2d(image, 0.5, False), F.dropout3d(volume, 0.0), F.dropout1d(words, 0.5, False)
    F.alpha_dropout(x, 1.0), F.alpha_dropout(x, 0.5, False), F.feature_alpha_dropout(image, 0.0)
    paddle.to_tensor(np.unique(F.alpha_dropout(paddle.ones([999]), 0.25).numpy()))
    run(nn.Bilinear(4, 4, 2), x, y) + run(nn.Bilinear(4, 4, 3, bias_attr=False), x, y)
    nn.CosineSimilarity()(x, y), F.cosine_similarity(words, x[:, None], 2)
    F.cosine_similarity(x, y, 0, 2.0)
    nn.PairwiseDistance()(x, y), F.pairwise_distance(x, y[0], 1.0, 0.5, True)
    F.pairwise_distance(x, y, float("inf"))
    drawn(I.Dirac(), 3, 2, 3), drawn(I.Dirac(2), 4, 3, 2, 4), drawn(I.Dirac(), 2, 2, 3, 3, 3)
    gram(drawn(I.Orthogonal(2.0), 3, 2, 4).flatten(1)), gram(drawn(I.Orthogonal(), 5, 2).T)
    under_global(lambda: nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1D(1), nn.GRUCell(1, 1)))
    edited(nn.LayerList(linears(3)), lambda own: (own.insert(1, nn.Linear(5, 5)), own.pop(0)))
    edited(nn.Sequential(*linears(2)), lambda layers: layers.insert(0, nn.Linear(5, 5)))
    edited(nn.LayerDict(zip("abc", linears(3))), lambda layers: layers.pop("b"))
    keys(nn.ParameterList(nn.Linear(2, 3).parameters()))
    keys(nn.ParameterDict({"a": nn.Parameter(x)}))
    run(nn.SimpleRNNCell(4, 3, "relu"), x) + run(nn.GRUCell(4, 4), x, y.detach())
    run(nn.LSTMCell(4, 3), x) + run(nn.GRUCell(4, 3, bias_ih_attr=False), x)
    run(nn.SimpleRNN(4, 3, 2, activation="relu"), words)
    run(nn.LSTM(4, 3, 2, "bidirect"), words)
    run(nn.GRU(4, 3, 2, "bidirectional"), words, state)
    [each.detach() for each in filled(nn.GRU(4, 3, 2, "bidirect"))(words, state, lengths)]
    run(nn.LSTM(4, 3, 2, time_major=True), words.transpose([1, 0, 2]), sequence_length=lengths)
    flat(filled(nn.LSTM(4, 3, 2, "bidirect"))(words, (state, state * 2), lengths))
    run(nn.LSTM(4, 3, proj_size=2), words)
    keys(nn.GRU(4, 3, bias_ih_attr=False, bias_hh_attr=False))
    filled(nn.GRU(4, 3, 2, dropout=0.5)).eval()(words.detach())[0].detach()
    run(nn.RNN(nn.GRUCell(4, 3), True), words, sequence_length=lengths)
    run(nn.BiRNN(nn.LSTMCell(4, 3), nn.LSTMCell(4, 3), True), words)
    flat(nn.LSTMCell(4, 3).get_initial_states(words, init_value=2.0, batch_dim_idx=1))
    F.sequence_mask(lengths), F.sequence_mask(ids, 4, "bool"), F.gather_tree(ids, parents)
    run(nn.MultiHeadAttention(4, 2, need_weights=True), words, attn_mask=allowed)
    run(nn.MultiHeadAttention(4, 1, kdim=3, vdim=3), words, state[:3], state[1:])
    run(nn.MultiHeadAttention(4, 2), words, attn_mask=allowed.astype("int64"))
    run(encoder(activation="gelu", layer_norm_eps=1e-3), words, added_)
    run(decoder(normalize_before=True, bias_attr=[False, None, False]), words, memory, allowed)
    run(nn.Transformer(4, 2, 2, 2, 6, 0.0, bias_attr=[None, False]), memory, words, None, allowed)
    cached(nn.TransformerEncoder(encoder(), 2, nn.LayerNorm(4)), words, words)
    cached(nn.TransformerDecoder(decoder(), 2), memory, words, memory)
    nn.Transformer(4, 2, 1, 1, 6).generate_square_subsequent_mask(3)
    attention(query, query * 2, -query), attention(query, key, key * 2, is_causal=True)
    attention(query, key, key, allowed[:3], scale=0.25), attention(query[0], key[0], key[1])
    attention(query, key, key, added_[:2, :, :3], 0.5, training=False)
    search(x, nn.LSTMCell, end=1, max_step_num=5, return_length=True)
    search(x, nn.GRUCell, end=2, max_step_num=6, output_time_major=True)
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
