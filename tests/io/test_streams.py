import pytest

from loading import Stream, values
from sampan.io import ChainDataset, DataLoader, IterableDataset, get_worker_info


def share_of(records):
    info = get_worker_info()
    return records if info is None else records[info.id :: info.num_workers]


def flat(loader):
    return [record for batch in values(loader) for record in batch]


@pytest.mark.parametrize("num_workers", [0, 1, 3])
def test_a_stream_that_never_asks_is_opened_once_and_read_once(num_workers, tmp_path):
    def records():
        with (tmp_path / "log").open("a") as log:
            log.write("x")
        yield from range(7)

    loader = DataLoader(Stream(records), batch_size=3, num_workers=num_workers)
    assert values(loader) == values(loader) == [[0, 1, 2], [3, 4, 5], [6]]
    assert (tmp_path / "log").read_text() == "xx"


def test_a_stream_that_asks_is_read_by_each_worker_in_turn():
    loader = DataLoader(Stream(lambda: share_of(range(9))), batch_size=2, num_workers=2)
    assert values(loader) == [[0, 2], [1, 3], [4, 6], [5, 7], [8]]


def test_an_empty_first_share_does_not_end_the_epoch():
    stream = Stream(lambda: range(get_worker_info().id * 3))
    assert flat(DataLoader(stream, num_workers=2)) == [0, 1, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_a_chain_of_streams_that_do_and_do_not_ask_gives_each_record_once(order):
    parts = [Stream(lambda: range(3)), Stream(lambda: share_of(range(3, 9)))][::order]
    loader = DataLoader(ChainDataset(parts), batch_size=4, num_workers=2)
    assert sorted(flat(loader)) == sorted(flat(loader)) == list(range(9))


def test_a_stream_may_remember_its_share_from_an_earlier_epoch():
    class Remembering(IterableDataset):
        share = None

        def __iter__(self):
            self.share = self.share or share_of(range(6))
            return iter(self.share)

    loader = DataLoader(Remembering(), num_workers=2, persistent_workers=True)
    assert flat(loader) == flat(loader) == list(range(6))


def test_worker_init_fn_can_divide_a_stream_and_is_not_guessed_to():
    def divide(number):
        info = get_worker_info()
        share = range(number, 6, info.num_workers)
        info.dataset.function = lambda: share

    stream = Stream(lambda: range(6))
    assert flat(DataLoader(stream, num_workers=2, worker_init_fn=divide)) == list(range(6))
    with pytest.raises(ValueError, match="never calls get_worker_info"):
        flat(DataLoader(stream, num_workers=2, worker_init_fn=lambda number: None))


def test_drop_last_and_single_records():
    stream = Stream(lambda: range(5))
    assert values(DataLoader(stream, batch_size=2, drop_last=True)) == [[0, 1], [2, 3]]
    assert list(DataLoader(stream, batch_size=None)) == list(stream) == [0, 1, 2, 3, 4]


def test_an_error_names_the_record():
    with pytest.raises(ZeroDivisionError, match="record 3 of Stream"):
        list(DataLoader(Stream(lambda: (1 / (n - 3) for n in range(5))), batch_size=2))


@pytest.mark.parametrize(
    "option", [{"shuffle": True}, {"batch_sampler": [[0]]}, {"skip_bad_samples": True}]
)
def test_what_needs_an_index_is_refused(option):
    with pytest.raises(ValueError, match="IterableDataset"):
        DataLoader(Stream(list), **option)


def test_a_stream_has_no_length():
    with pytest.raises(TypeError, match="cannot be counted"):
        len(DataLoader(Stream(list)))
