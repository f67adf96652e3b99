"""Recurrent layers, attention and decoding."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from scipy.special import expit, log_softmax

import sampan
from sampan import nn
from sampan.nn import functional as F


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), atol=2e-5)


@pytest.fixture(autouse=True)
def seeded():
    sampan.seed(0)


def test_lstm_is_batch_first_with_the_gates_input_forget_cell_output():
    lstm, x = nn.LSTM(3, 2), sampan.randn([4, 5, 3])
    of_input, of_state, *biases = (parameter.numpy() for parameter in lstm.parameters())
    assert np.abs(of_input).max() <= 2**-0.5
    h = c = np.zeros((4, 2))
    for step in x.numpy().transpose(1, 0, 2):
        i, f, g, o = np.split(step @ of_input.T + h @ of_state.T + sum(biases), 4, 1)
        c = expit(f) * c + expit(i) * np.tanh(g)
        h = expit(o) * np.tanh(c)
    outputs, states = lstm(x)
    assert_close(outputs[:, -1], h)
    assert_close(sampan.concat(states), [h, c])


def test_a_gru_cell_has_the_gates_reset_update_candidate_and_returns_a_pair():
    cell, x, h = nn.GRUCell(3, 2), sampan.randn([4, 3]), sampan.randn([4, 2])
    new = np.split((x @ cell.weight_ih.T + cell.bias_ih).numpy(), 3, 1)
    old = np.split((h @ cell.weight_hh.T + cell.bias_hh).numpy(), 3, 1)
    reset, update = expit(new[0] + old[0]), expit(new[1] + old[1])
    for result in cell(x, h):
        assert_close(result, update * h.numpy() + (1 - update) * np.tanh(new[2] + reset * old[2]))


def test_each_recurrent_weight_has_two_keys_and_is_one_parameter():
    gru = nn.GRU(3, 2, 2, "bidirect")
    state = gru.state_dict()
    assert state["weight_ih_l1_reverse"] is state["1.cell_bw.weight_ih"]
    assert (len(state), len(gru.parameters())) == (32, 16)
    gru.weight_hh_l0 = nn.Parameter(gru.weight_hh_l0)
    with pytest.raises(ValueError, match="weight_hh_l0 is no longer"):
        gru(sampan.ones([1, 1, 3]))


def test_padding_after_a_sequence_changes_nothing():
    lstm, x = nn.LSTM(3, 4, 2, "bidirect", proj_size=2), sampan.randn([2, 5, 3])
    outputs, states = lstm(x, sequence_length=sampan.to_tensor([5, 3]))
    alone, own = lstm(x[1:, :3])
    assert_close(outputs[1:, :3], alone)
    assert not outputs[1, 3:].numpy().any()
    for state, expected in zip(states, own, strict=True):
        assert_close(state[:, 1:], expected)


def test_gradients_with_lengths_match_finite_differences():
    gru, x = nn.GRU(2, 3, 2, "bidirect").double(), sampan.randn([2, 4, 2], "float64")
    start = nn.utils.parameters_to_vector(gru.parameters()).detach()
    direction = sampan.randn(start.shape, "float64")

    def loss(change):
        nn.utils.vector_to_parameters(start + change * direction, gru.parameters())
        return sum(each.sin().sum() for each in gru(x, None, sampan.to_tensor([4, 2])))

    loss(0).backward()
    slope = nn.utils.parameters_to_vector(p.grad for p in gru.parameters()) @ direction
    assert_close(slope, (loss(1e-6) - loss(-1e-6)) / 2e-6)


def test_a_cell_of_ones_own_gets_nested_inputs_and_keywords():
    class Adder(nn.RNNCellBase):
        state_shape = (1,)

        def forward(self, inputs, states, gain):
            total = states + gain * inputs["a"] * inputs["b"]
            return [total, -total], total

    x = sampan.arange(3.0).reshape([1, 3, 1])
    (sums, _), last = nn.RNN(Adder(), is_reverse=True)({"a": x, "b": x}, gain=2)
    assert (sums.flatten().tolist(), last.item()) == ([10, 10, 8], 10)


def test_dropout_acts_between_recurrent_layers_in_training():
    rnn, x, y = nn.SimpleRNN(2, 3, 2, dropout=1.0), sampan.randn([1, 2, 2]), sampan.randn([1, 2, 2])
    assert rnn(x)[0].tolist() == rnn(y)[0].tolist()
    assert rnn.eval()(x)[0].tolist() != rnn(y)[0].tolist()


@pytest.mark.parametrize(
    "inputs",
    [
        ([2, 3],),
        ([2, 0, 3],),
        ([2, 4, 5],),
        ([2, 4, 3], [2, 2, 2]),
        ([2, 4, 3], [1, 1, 2]),
        ([2, 4, 3], [1, 2, 2], [1]),
    ],
)
def test_recurrent_inputs_that_do_not_fit_are_refused(inputs):
    with pytest.raises(ValueError, match=r"inputs \["):
        nn.GRU(3, 2)(*map(sampan.ones, inputs))


def test_true_in_a_mask_means_attend():
    attention, x = nn.MultiHeadAttention(4, 2, need_weights=True), sampan.randn([1, 3, 4])
    for mask in [True, False, False], [1, 0, 0], [0.0, -np.inf, -1e9]:
        assert attention(x, attn_mask=sampan.to_tensor(mask))[1][0, 1].tolist() == [[1, 0, 0]] * 3
    with sampan.amp.auto_cast(dtype="float16"):
        assert attention(x, attn_mask=sampan.to_tensor([False] * 3))[0].isfinite().all()


def test_decoding_with_a_cache_equals_decoding_under_a_causal_mask():
    model = nn.Transformer(4, 2, 1, 2, 8).eval()
    memory, target = sampan.randn([2, 5, 4]), sampan.randn([2, 3, 4])
    whole = model.decoder(target, memory, model.generate_square_subsequent_mask(3))
    cache = model.decoder.gen_cache(memory)
    for time in range(3):
        output, cache = model.decoder(target[:, time : time + 1], memory, cache=cache)
        assert_close(output[:, 0], whole[:, time])


def test_later_transformer_layers_have_fresh_weights():
    first, second = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2).layers
    assert first.linear1.weight.tolist() != second.linear1.weight.tolist()


@pytest.mark.parametrize(
    "make", [lambda: nn.LSTM(4, 3, 2, "bidirect"), lambda: nn.TransformerEncoderLayer(4, 2, 8, 0.0)]
)
def test_sequence_layers_can_be_copied_and_planned(make):
    layer, x = make(), sampan.randn([2, 3, 4])
    twins = copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))
    layer(x)[0].sin().sum().backward()
    for twin in twins:
        with sampan.step():
            twin(x)[0].sin().sum().backward()
        for ours, theirs in zip(twin.parameters(), layer.parameters(), strict=True):
            assert_close(ours.grad, theirs.grad)


def test_a_summary_counts_a_recurrent_layer_once(capsys):
    counts = sampan.summary(nn.Sequential(nn.GRU(3, 2)), (1, 4, 3))
    assert counts["total_params"] == 42
    assert "0 (GRU)" in capsys.readouterr().out


def test_a_beam_as_wide_as_the_choices_finds_the_likeliest_sequences():
    table = np.random.default_rng(0).normal(size=(3, 3)).astype("float32")

    def cell(ids, states):
        return sampan.to_tensor(table)[ids], states

    def score(ids):
        steps = itertools.takewhile(lambda step: step[0] != 2, itertools.pairwise([0, *ids]))
        return sum(log_softmax(table, 1)[step] for step in steps)

    decoder = nn.BeamSearchDecoder(cell, 0, 2, 15)
    ids, state, lengths = nn.dynamic_decode(decoder, sampan.zeros([1, 1]), 2, return_length=True)
    ended = [
        s
        for s in itertools.product(range(3), repeat=3)
        if 2 not in s or set(s[s.index(2) :]) == {2}
    ]
    best = sorted(map(score, ended), reverse=True)
    assert_close(state.log_probs[0], best)
    assert_close([score(each) for each in ids[0].T.tolist()], best)
    assert lengths[0].tolist() == [[*each, 2].index(2) + (2 in each) for each in ids[0].T.tolist()]


def test_a_decoder_of_ones_own_stops_when_all_have_finished():
    class Countdown(nn.decode.Decoder):
        def initialize(self, inits):
            return None, inits, inits == 0

        def step(self, time, inputs, states):
            return states, states - 1, None, states == 1

    outputs, states, lengths = nn.dynamic_decode(
        Countdown(), sampan.to_tensor([1, 3]), impute_finished=True, return_length=True
    )
    assert outputs.tolist() == [[1, 0, 0], [3, 2, 1]]
    assert (states.tolist(), lengths.tolist()) == ([0, 0], [1, 3])


def test_attention_takes_the_length_before_the_heads():
    values = sampan.arange(6.0).reshape([1, 3, 2, 1])
    result = F.scaled_dot_product_attention(values * 0, values, values, is_causal=True)
    assert_close(result[0, :, :, 0], [[0, 1], [1, 2], [2, 3]])


def test_sparse_attention_to_every_key_is_dense_attention_under_the_same_masks():
    sampan.seed(0)
    q, k, v = (sampan.randn([2, 3, 4, 5]) for _ in range(3))
    offset, columns = sampan.arange(0, 17, 4), sampan.arange(16) % 4
    pattern = offset.expand([2, 3, 5]), columns.expand([2, 3, 16])
    padding = sampan.to_tensor([[1.0, 1, 1, 0], [0, 1, 1, 1]])
    causal = sampan.ones([4, 4]).tril()
    mask = (padding[:, None, None] * causal) != 0
    dense = F.scaled_dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), mask)
    listed = F.sparse_attention(q, k, v, *pattern, padding, causal)
    np.testing.assert_allclose(listed.numpy(), dense.swapaxes(1, 2).numpy(), atol=1e-6)
    with pytest.raises(IndexError):
        F.sparse_attention(q, k, v, pattern[0], pattern[1] + 1)
    with pytest.raises(ValueError, match="mask of the shape"):
        F.sparse_attention(q, k, v, *pattern, causal)
