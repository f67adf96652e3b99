import numpy as np
import pytest
from PIL import Image

import sampan
from loading import Computed, values
from sampan.datasets.image_datasets import FileImages
from sampan.io import DataLoader, DistributedBatchSampler
from sampan.vision.transforms import ToTensor


def bad_at(size, *bad):
    return Computed(size, lambda index: np.float32([index, 1 // (index not in bad)]))


@pytest.fixture
def pictures(tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(5)]
    for path in paths:
        Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="u1")).save(
            path
        )
    paths[3].write_bytes(paths[3].read_bytes()[:1000])
    return paths


@pytest.mark.parametrize("transform", [ToTensor(), lambda image: np.asarray(image)])
def test_a_truncated_file_is_named_or_skipped(pictures, transform):
    dataset = FileImages(pictures, np.arange(5), transform)
    with pytest.raises((OSError, ValueError), match=r"(?s)3\.jpg.*sample 3 of FileImages"):
        list(DataLoader(dataset, batch_size=2, num_workers=1))
    loader = DataLoader(dataset, batch_size=2, num_workers=1, skip_bad_samples=True)
    with pytest.warns(UserWarning, match="skipped 1 of 5"):
        assert [labels.tolist() for _, labels in loader] == [[0, 1], [2], [4]]
    (skipped,) = loader.skipped
    assert skipped.index == 3
    assert str(pictures[3]) in skipped.error


def test_the_list_is_of_one_epoch_and_a_wholly_bad_batch_is_left_out():
    loader = DataLoader(bad_at(6, 2, 3), batch_size=2, skip_bad_samples=True)
    for _ in range(2):
        with pytest.warns(UserWarning, match="ZeroDivisionError"):
            assert [[row[0] for row in batch] for batch in values(loader)] == [[0, 1], [4, 5]]
        assert [sample.index for sample in loader.skipped] == [2, 3]


def test_a_dataset_that_is_all_bad_still_raises():
    with pytest.raises(RuntimeError, match="all 2 samples are bad.*ZeroDivisionError"):
        list(DataLoader(bad_at(2, 0, 1), skip_bad_samples=True))


@pytest.mark.filterwarnings("ignore:DataLoader. skipped")
def test_every_rank_gets_as_many_batches():
    for rank, skipped in enumerate([[], [2, 3]]):
        sampler = DistributedBatchSampler(range(8), 2, 2, rank)
        loader = DataLoader(bad_at(8, 2, 3), batch_sampler=sampler, skip_bad_samples=True)
        assert len(list(loader)) == 2
        assert [sample.index for sample in loader.skipped] == skipped


@pytest.mark.parametrize("bad", [(1,), (0, 1, 2), (2, 3, 6), (4, 5, 6)])
@pytest.mark.parametrize("stack", [False, True])
def test_predict_marks_failed_rows_and_keeps_the_rest_aligned(bad, stack):
    loader = DataLoader(bad_at(7, *bad), batch_size=2, skip_bad_samples=True)
    with pytest.warns(UserWarning, match="skipped"):
        (output,) = sampan.Model(sampan.nn.ReLU()).predict(loader, stack_outputs=stack, verbose=0)
    output = output if stack else np.ma.concatenate(output)
    assert output.tolist() == [[None, None] if row in bad else [row, 1] for row in range(7)]
    assert np.isnan(np.asarray(output)[list(bad)]).all()
