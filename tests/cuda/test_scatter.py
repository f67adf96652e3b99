"""Writes by index: in the order of the CPU, and none after a fault."""

import numpy as np
import pytest

import sampan


@pytest.mark.parametrize("reduce", ["assign", "add", "amax"])
def test_repeated_indices_combine_as_on_the_cpu(gpu, reduce):
    generator = np.random.default_rng(0)
    index, values = generator.integers(-9, 9, [2, 700]), generator.normal(size=[2, 700])
    results = []
    for place in "cpu", "gpu":
        x, updates = (sampan.to_tensor(each, "float32", place) for each in (values[:, :9], values))
        results.append(x.put_along_axis(sampan.to_tensor(index, place=place), updates, 1, reduce))
    assert results[1].place != results[0].place
    np.testing.assert_array_equal(*(result.numpy() for result in results))


def test_a_bad_index_raises_and_changes_nothing(gpu):
    x = sampan.zeros([3])
    with pytest.raises(IndexError, match="index 3 is out of range"):
        x[sampan.to_tensor([0, 3])] = 1
    assert x.tolist() == [0, 0, 0]


def test_a_sparse_update_moves_only_its_rows(gpu):
    table = sampan.nn.Embedding(40, 4, sparse=True, _weight=sampan.zeros([40, 4]))
    with sampan.step():
        table(sampan.to_tensor([7, 2, 7])).backward()
        sampan.optimizer.SGD(1.0, table.parameters()).step()
    assert (-table.weight[:, 0]).tolist() == np.bincount([7, 2, 7], minlength=40).tolist()
