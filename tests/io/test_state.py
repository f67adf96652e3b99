import copy
import itertools
import json
import random

import numpy as np
import pytest

import sampan
from loading import Computed, Stream, run_script, values
from sampan.io import BatchSampler, DataLoader, DistributedBatchSampler, get_worker_info


def noisy(index):
    return index + random.random()


class Shuffling:
    def __iter__(self):
        yield from np.random.permutation(10)  # noqa: NPY002


ORDERS = {
    "shuffled": lambda: {"batch_size": 3, "shuffle": True},
    "ranks": lambda: {"batch_sampler": DistributedBatchSampler(range(10), 2, 2, 1, shuffle=True)},
    "own": lambda: {"batch_sampler": BatchSampler(sampler=Shuffling(), batch_size=3)},
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("taken", range(4))
def test_a_restored_loader_goes_on_without_reading_used_samples(order, taken):
    sampan.seed(0)
    loader = DataLoader(Computed(10, noisy), **order())
    list(loader)
    epoch = iter(loader)
    list(itertools.islice(epoch, taken))
    state, rng = loader.state_dict(), sampan.get_rng_state()
    rest, following = values(epoch), values(loader)

    read = []
    restored = DataLoader(Computed(10, lambda i: read.append(i) or noisy(i)), **order())
    restored.set_state_dict(json.loads(json.dumps(state)))
    sampan.set_rng_state(rng)
    assert values(restored) == rest
    assert read == [int(value) for batch in rest for value in batch]
    assert values(restored) == following


def test_a_state_from_between_epochs_starts_the_next():
    loader, restored = (DataLoader(range(10), **ORDERS["ranks"]()) for _ in range(2))
    first = values(loader)
    restored.set_state_dict(loader.state_dict())
    assert values(restored) == values(loader) != first


def test_a_killed_run_resumes_in_a_new_process_with_other_workers(tmp_path):
    source = """
        import os, sys, numpy as np, sampan
        class Data(sampan.io.Dataset):
            def __len__(self): return 20
            def __getitem__(self, index):
                assert index not in used
                return index + np.random.random() * sampan.rand([1]).item()
        mode, workers, used = sys.argv[1], int(sys.argv[2]), set(map(int, sys.argv[3:]))
        loader = sampan.io.DataLoader(Data(), batch_size=2, shuffle=True, num_workers=workers)
        if mode == "resume":
            loader.set_state_dict(sampan.load("state"))
        else:
            sampan.seed(1)
        for step, batch in enumerate(loader):
            print(*batch.tolist())
            if mode == "stop" and step == 2:
                sampan.save(loader.state_dict(), "state")
                os._exit(0)
    """
    head = run_script(tmp_path, source, "stop", 2).split()
    tail = run_script(tmp_path, source, "resume", 1, *(int(float(value)) for value in head)).split()
    assert len(head) == 6
    assert head + tail == run_script(tmp_path, source, "whole", 0).split()


def test_a_stream_resumes_by_reading_again():
    loader = DataLoader(Stream(lambda: map(noisy, range(7))), batch_size=2)
    epoch = iter(loader)
    next(epoch)
    restored = copy.copy(loader)
    restored.num_workers = 2
    restored.set_state_dict(loader.state_dict())
    assert values(restored) == values(epoch)


def test_a_divided_stream_refuses_another_worker_count():
    stream = Stream(lambda: range(4 if get_worker_info() else 8))
    loader, restored = DataLoader(stream, num_workers=2), DataLoader(stream)
    next(iter(loader))
    restored.set_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="same num_workers"):
        list(restored)


def test_a_state_that_does_not_fit_is_refused():
    sampan.seed(0)
    loader = DataLoader(range(100), batch_size=4, shuffle=True)
    next(iter(loader))
    state = loader.state_dict()
    for other, given, message in [
        (loader, {**state, "version": 2}, "version 2"),
        (loader, {}, "other data"),
        (DataLoader(range(99), batch_size=4), state, "samples is 100, but here it is 99"),
        (DataLoader(range(100), batch_size=5), state, "batch size is 4, but here it is 5"),
        (DataLoader(range(100), batch_size=4), state, "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.set_state_dict(given)
            iter(other)
