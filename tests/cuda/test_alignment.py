"""The GPU's kernels for alignments and labels, where their rows in the op table do not reach."""

import numpy as np
import pytest

import sampan
from sampan import _engine, to_tensor


def test_more_states_and_steps_than_a_block_has_threads(gpu):
    def results(device):
        sampan.set_device(device)
        generator = np.random.default_rng(0)
        scores = to_tensor(generator.normal(size=(150, 3, 9)), stop_gradient=False)
        labels, factors = to_tensor(generator.integers(1, 9, (3, 70))), to_tensor(np.ones([3, 2]))
        lengths = to_tensor([150, 9, 0]), to_tensor([70, 20, 0])
        losses = _engine.alignment_loss(True, scores, labels, *lengths, factors, 0)
        losses.backward()
        with pytest.raises(ValueError, match="input length of sample 0"):
            _engine.alignment_loss(True, scores[1:], labels, *lengths, factors, 0).numpy()
        return losses.numpy(), scores.grad.numpy()

    for expected, actual in zip(results("cpu"), results("gpu"), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-10, 1e-12)


def test_labels_are_checked(gpu):
    labels = to_tensor(np.arange(300), place="gpu")
    assert _engine.check_labels(labels, 0, 298, -1, 299).tolist() == [*range(299), 0]
    with pytest.raises(ValueError, match="label 299 is out of range"):
        _engine.check_labels(labels, 0, 298, -1, -1).numpy()
