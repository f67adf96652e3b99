"""A network of 3 x 3 convolutions and batch norms learns Fashion-MNIST as well as in PyTorch."""

import itertools

import numpy as np
import pytest

import sampan as paddle
from fashion import needs_fashion_mnist, read
from peers import run_in_peer
from sampan import nn

SEEDS = range(3)
WIDTHS = (1, 16, 32, 32)
SAMPLES, BATCH, RATE = 19_200, 64, 0.02

pytestmark = [pytest.mark.slow, needs_fashion_mnist]

IN_TORCH = f"""
import itertools, torch
from torch import nn
data = {{name: torch.from_numpy(values) for name, values in arrays.items()}}
for seed in {SEEDS}:
    network = nn.Sequential()
    for inputs, outputs in itertools.pairwise({WIDTHS}):
        network.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
        network.extend([nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
    network.extend([nn.Flatten(), nn.Linear(outputs * 9, 10)])
    for name, parameter in network.named_parameters():
        parameter.data.copy_(data[f"{{seed}} {{name}}"].t() if parameter.ndim == 2
                             else data[f"{{seed}} {{name}}"])
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(network.parameters(), {RATE}, 0.9)
    orders = data[f"{{seed}} order"]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(orders))
    for rows in orders:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(data["train"][rows]), data["labels"][rows]).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        scores = torch.cat([network.eval()(images) for images in data["test"].split(250)])
    results[str(seed)] = scores.numpy()
"""


def network_for(seed):
    paddle.seed(seed)
    network = nn.Sequential()
    for inputs, outputs in itertools.pairwise(WIDTHS):
        network.append(nn.Conv2D(inputs, outputs, 3, padding=1, bias_attr=False))
        network.extend([nn.BatchNorm2D(outputs), nn.ReLU(), nn.MaxPool2D(2)])
    network.extend([nn.Flatten(), nn.Linear(outputs * 9, 10)])
    return network


def scores_after_training(seed, batches, test):
    model = paddle.Model(network_for(seed))
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(RATE, len(batches))
    model.prepare(
        paddle.optimizer.Momentum(schedule, 0.9, model.parameters()), nn.CrossEntropyLoss()
    )
    model.fit(batches, verbose=0)
    return np.concatenate(model.predict([[part] for part in np.split(test, 40)], verbose=0)[0])


def test_accuracy_equals_pytorchs_over_three_seeds_and_repeats():
    (train, labels), (test, answers) = read("train", SAMPLES), read("t10k", 10_000)
    arrays = {"train": train, "labels": labels, "test": test}
    for seed in SEEDS:
        arrays |= {f"{seed} {name}": p.numpy() for name, p in network_for(seed).named_parameters()}
        order = np.random.default_rng(seed).permutation(SAMPLES)
        arrays[f"{seed} order"] = order.reshape(-1, BATCH)
    expected = run_in_peer("torch", IN_TORCH, arrays)

    differences = []
    for seed in SEEDS:
        batches = [(train[rows], labels[rows]) for rows in arrays[f"{seed} order"]]
        scores = scores_after_training(seed, batches, test)
        ours, theirs = (np.mean(x.argmax(1) == answers) for x in (scores, expected[str(seed)]))
        assert ours > 0.84
        differences.append(ours - theirs)
    # The standard error of an accuracy on 10,000 images is 0.0035.
    assert np.abs(differences).max() < 0.007
    assert abs(np.mean(differences)) < 0.0035
    np.testing.assert_array_equal(scores_after_training(seed, batches, test), scores)
