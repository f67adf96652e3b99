import collections
import contextlib
import copy
import ctypes
import dataclasses
import functools
import os
import signal
import threading
import time

import numpy as np
import psutil
import pytest

import sampan
from loading import PATIENCE, Computed, is_running, open_files, values, wait_until
from sampan.io import DataLoader, TensorDataset, get_worker_info, pool

SCALE = 1


def pids(**options):
    return DataLoader(Computed(4, lambda index: os.getpid()), **{"num_workers": 2, **options})


def seen(loader):
    return {batch.item() for batch in loader}


@dataclasses.dataclass
class Box:
    corners: np.ndarray


def mixed(index):
    large = np.arange(index, index + 6000, dtype=np.float32).reshape(60, 100)
    return {
        "large": (large.T, sampan.to_tensor(large), large.astype(np.uint16)),
        "small": [index, index / 2, np.zeros(0), sampan.full([2], index, "bfloat16")],
        "name": str(index),
    }


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "use_shared_memory": False}]
)
def test_nested_batches_arrive_whole_and_stay_so(options):
    batches = list(DataLoader(Computed(31, mixed), batch_size=3, **options))
    assert len(batches) == 11
    for number, batch in enumerate(batches):
        indices = list(range(31))[number * 3 : number * 3 + 3]
        large = (np.arange(6000).reshape(60, 100) + np.reshape(indices, (-1, 1, 1))).astype("f4")
        expected = [large.transpose(0, 2, 1), large, large.astype(np.int32)]
        for found, wanted in zip(batch["large"], expected, strict=True):
            np.testing.assert_array_equal(found.numpy(), wanted, strict=True)
        whole, halves, empty, brief = batch["small"]
        assert whole.tolist() == (halves * 2).tolist() == brief[:, 0].tolist() == indices
        assert (empty.shape, brief.dtype) == ([len(indices), 0], sampan.dtype.bfloat16)
        assert batch["name"] == list(map(str, indices))


@pytest.mark.parametrize("use_shared_memory", [True, False])
def test_huge_requests_and_replies_do_not_deadlock(use_shared_memory):
    options = {"use_shared_memory": use_shared_memory, "timeout": PATIENCE}
    loader = DataLoader(
        range(400_000), batch_size=100_000, collate_fn=list, num_workers=1, **options
    )
    assert [index for batch in loader for index in batch] == list(range(400_000))


def test_shared_memory_is_used_only_if_asked_for():
    for shares in (True, False):
        with contextlib.closing(pids(num_workers=1, use_shared_memory=shares)) as loader:
            (pid,) = seen(loader)
            paths = [mapping.path for mapping in psutil.Process(pid).memory_maps()]
            assert any("sampan-batch" in path for path in paths) == shares


def test_objects_and_errors_come_back_as_the_programs_own_classes():
    class Spoiled(Exception):
        pass

    class Fussy(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def read(index):
        if index in (1, 2):
            raise Spoiled("mould") if index == 1 else Fussy("this", "that")
        return Box(np.full(2, index))

    method = Box.__init__
    epoch = iter(DataLoader(Computed(4, read), batch_size=None, num_workers=1))
    assert type(next(epoch)) is Box
    assert Box.__init__ is method
    with pytest.raises(Spoiled, match="(?s)mould.*sample 1 of Computed") as caught:
        next(epoch)
    assert ", in read\n" in str(caught.value.__cause__)
    with pytest.raises(RuntimeError, match="(?s)this and that.*sample 2 of Computed"):
        next(epoch)
    assert next(epoch).corners.tolist() == [3, 3]


def test_workers_know_who_they_are_and_use_one_thread():
    def read(index):
        info = get_worker_info()
        (sampan.ones([256, 256]) @ sampan.ones([256, 256])).numpy()
        return np.array(
            [info.id, info.num_workers, len(info.dataset), psutil.Process().num_threads()]
        )

    assert get_worker_info() is None
    loader = DataLoader(Computed(3, read), batch_size=3, num_workers=1)
    assert values(loader) == [[[0, 1, 3, 1]] * 3]


def test_workers_are_reused_and_stop_when_the_loader_is_closed_or_dropped():
    files = open_files()
    loader = pids()
    first = seen(loader)
    next(iter(loader))
    assert len(first) == 2
    assert seen(loader) == first
    loader.close()
    assert not any(map(psutil.pid_exists, first))
    second = seen(loader)
    del loader
    assert not any(map(psutil.pid_exists, second))
    assert open_files() == files


def test_passes_may_overlap_or_be_left_unfinished():
    loader = DataLoader(range(9), num_workers=1)
    assert next(iter(loader)).item() == 0
    pairs = [(a.item(), b.item()) for a, b in zip(loader, loader, strict=True)]
    assert pairs == [(index, index) for index in range(9)]
    assert values(copy.deepcopy(loader)) == values(loader)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_change_between_epochs_reaches_the_workers(persistent, monkeypatch):
    class Changing:
        offset = 0

        def __init__(self):
            self.array = np.zeros(500_000)

        def __len__(self):
            return 1

        def __getitem__(self, index):
            return (self.array[-1] + self.offset) * SCALE + int(os.environ.get("EXTRA", 0))

    dataset = Changing()
    loader = DataLoader(dataset, num_workers=1, persistent_workers=persistent)
    assert values(loader) == [[0]]
    dataset.array[-1] = 1
    assert values(loader) == [[1]]
    Changing.offset = 2
    assert values(loader) == [[3]]
    monkeypatch.setitem(globals(), "SCALE", 10)
    assert values(loader) == [[30]]
    monkeypatch.setenv("EXTRA", "5")
    assert values(loader) == [[35]]


@pytest.mark.parametrize(("persistent", "starts", "count"), [(False, "0011", 1), (True, "01", 2)])
def test_persistent_workers_keep_their_copy_of_the_dataset(persistent, starts, count, tmp_path):
    def start(number):
        with (tmp_path / "log").open("a") as log:
            log.write(str(number))

    reads = collections.Counter()
    dataset = Computed(2, lambda index: reads.update([index]) or reads[index])
    loader = DataLoader(dataset, num_workers=2, worker_init_fn=start, persistent_workers=persistent)
    assert values(loader) == [[1], [1]]
    assert values(loader) == [[count], [count]]
    assert "".join(sorted((tmp_path / "log").read_text())) == starts


def test_an_error_in_worker_init_fn_is_raised():
    with pytest.raises(ZeroDivisionError, match="starting worker 0"):
        list(pids(num_workers=1, worker_init_fn=lambda number: 1 / number))


@pytest.mark.parametrize(
    ("options", "ahead"),
    [
        ({"prefetch_factor": 1, "use_buffer_reader": False}, 1),
        ({"prefetch_factor": 3, "reader_buffer_size": 4}, 7),
    ],
)
def test_the_options_set_how_far_workers_read_ahead(options, ahead, tmp_path):
    indices = iter(range(100))
    dataset = Computed(100, lambda index: (tmp_path / str(index)).touch() or index)
    epoch = iter(DataLoader(dataset, batch_sampler=zip(indices), num_workers=1, **options))
    next(epoch)
    wait_until((tmp_path / str(ahead)).exists)
    assert next(indices) == ahead + 1


def test_locks_cached_functions_and_mapped_files_reach_workers(tmp_path):
    np.save(tmp_path / "rows.npy", np.arange(10_000).reshape(-1, 2))
    rows, lock = np.load(tmp_path / "rows.npy", mmap_mode="r")[5:, 1], threading.Lock()
    double = functools.cache(lambda value: 2 * value)

    def read(index):
        with lock:
            is_mapped = any("rows.npy" in m.path for m in psutil.Process().memory_maps())
            return np.array([double(int(rows[index])), is_mapped])

    assert values(DataLoader(Computed(2, read), batch_size=2, num_workers=1)) == [
        [[22, 1], [26, 1]]
    ]


def test_a_dataset_that_cannot_be_copied_is_explained():
    records = (index for index in range(3))
    with pytest.raises(TypeError, match="(?s)generator.*num_workers=0"):
        iter(DataLoader(Computed(3, lambda index: next(records)), num_workers=1))


def test_a_dataset_with_a_native_path_starts_no_workers():
    before = psutil.Process().children()
    epoch = iter(DataLoader(TensorDataset([np.arange(4)]), batch_size=4, num_workers=2))
    assert next(epoch)[0].tolist() == [0, 1, 2, 3]
    assert set(psutil.Process().children()) <= set(before)


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by SIGKILL"),
        (lambda: ctypes.string_at(0), "killed by SIGSEGV(?=.* in string_at)"),
        (lambda: os._exit(3), "exited with code 3"),
    ],
)
def test_a_death_is_reported_and_the_loader_works_again(die, message, tmp_path):
    def read(index):
        if index == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            die()
        return index

    loader = DataLoader(Computed(8, read), batch_size=2, num_workers=2)
    where = r"at sample 3; the samples in flight were \[\[2, 3\], \[6, 7\]\]"
    with pytest.raises(RuntimeError, match=f"(?s)worker 1 .*{message}.* {where}"):
        list(loader)
    assert values(loader) == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_a_worker_killed_between_epochs_is_replaced():
    loader = pids(num_workers=1)
    (pid,) = seen(loader)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))
    assert len(seen(loader) - {pid}) == 1


def test_a_timeout_gives_the_sample_and_the_stack():
    def stall_here(index):
        # PyDLL keeps the interpreter's lock, as a deadlocked extension would.
        while index == 5:
            ctypes.PyDLL(None).sleep(PATIENCE)
        return index

    loader = DataLoader(Computed(8, stall_here), batch_size=4, num_workers=1, timeout=2)
    with pytest.raises(TimeoutError, match="(?s)timeout of 2 s at sample 5;.*in stall_here"):
        list(loader)


def test_without_a_timeout_a_stall_is_warned_of_and_waited_out(monkeypatch):
    def slow(index):
        time.sleep(2 * index)
        return index

    epoch = iter(DataLoader(Computed(2, slow), num_workers=1))
    next(epoch)
    monkeypatch.setattr(pool, "STALL_SECONDS", 0.3)
    with pytest.warns(UserWarning, match="(?s)at sample 1;.*in slow"):
        assert values(epoch) == [[1]]
