"""Running out of memory needs no restart, though a notebook keeps the exception and its frames."""

import sys

import numpy as np
import pytest

import sampan
from sampan import nn, runtime

FEATURES = np.ones((1024, 8), "float32")
DATA = sampan.io.TensorDataset([FEATURES, FEATURES[:, :1]])


class Wide(nn.Layer):
    def __init__(self, reads):
        super().__init__()
        self.reads = reads
        self.first, self.last = nn.Linear(8, 2048), nn.Linear(2048, 1)

    def forward(self, x):
        x = self.first(x)
        for _ in range(12):
            x = x.tanh()
            if self.reads:
                x[0, 0].item()
        return self.last(x)


@pytest.mark.parametrize("mode", ["planned", "reads", "eager"])
@pytest.mark.parametrize("too_many", [256, 384, 1024])
def test_the_earlier_batch_size_still_fits(mode, too_many, monkeypatch, request):
    model = sampan.Model(Wide(mode == "reads"))
    model.prepare(sampan.optimizer.SGD(1e-4, model.parameters()), nn.MSELoss())

    def fit(batch_size):
        with runtime.force_eager(mode == "eager"):
            return model.fit(DATA, batch_size=batch_size, num_iters=2, verbose=0)

    # The twelve activations of 192 samples take 18 MiB.
    runtime.clear_caches()
    request.addfinalizer(lambda: runtime.set_memory_limit(None))
    runtime.set_memory_limit(runtime.memory()["allocated"] + (26 << 20))
    fit(192)
    with pytest.raises(MemoryError) as caught:
        fit(too_many)
    monkeypatch.setattr(sys, "last_value", caught.value, raising=False)
    before = model.network.last.bias.item()
    fit(192)
    assert model.network.last.bias.item() != before
