import os
import unicodedata
from pathlib import Path

import pytest
from PIL import Image

from sampan.io import DataLoader
from sampan.vision.datasets import DatasetFolder
from sampan.vision.transforms import ToTensor

pytestmark = pytest.mark.filterwarnings("error")


def add(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 3), 51).save(root / name, "PNG")
    return root


def listed(dataset):
    return [(os.path.relpath(path, dataset.root), target) for path, target in dataset.samples]


def test_items_are_rgb_images_with_the_index_of_their_folder(tmp_path):
    dataset = DatasetFolder(add(tmp_path, "dog/b.png", "cat/z.png", "dog/a/x.png", "dog/a.png"))
    assert dataset.classes == ["cat", "dog"]
    assert dataset.class_to_idx == {"cat": 0, "dog": 1}
    assert listed(dataset) == [
        ("cat/z.png", 0),
        ("dog/a.png", 1),
        ("dog/b.png", 1),
        ("dog/a/x.png", 1),
    ]
    assert dataset.targets == [0, 1, 1, 1]
    image, target = dataset[1]
    assert (image.mode, image.getpixel((0, 0)), target) == ("RGB", (51, 51, 51), 1)


def test_a_loader_batches_the_transformed_images(tmp_path):
    dataset = DatasetFolder(add(tmp_path, "a/1.png", "b/1.png"), transform=ToTensor())
    ((images, labels),) = DataLoader(dataset, batch_size=2)
    assert (images.shape, labels.tolist()) == ([2, 3, 3, 4], [0, 1])
    assert images.max().item() == pytest.approx(0.2)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_classes_are_in_code_point_order_however_accents_are_stored(tmp_path, form):
    names = [unicodedata.normalize(form, name) for name in ["10", "2", "Z", "a", "f", "é", "猫"]]
    add(tmp_path, *(f"{name}/x.png" for name in reversed(names)))
    assert DatasetFolder(tmp_path).classes == names


def test_an_empty_class_keeps_the_indices_of_the_others(tmp_path):
    (tmp_path / "a").mkdir()
    assert listed(DatasetFolder(add(tmp_path, "b/x.png"))) == [("b/x.png", 1)]


def test_hidden_files_change_nothing_even_when_the_root_is_hidden(tmp_path):
    root = add(tmp_path / ".cache" / "photos", "cat/x.jpg")
    add(root, ".ipynb_checkpoints/x.jpg", "__MACOSX/cat/x.jpg", ".DS_Store", "cat/._x.jpg")
    add(root, "cat/Thumbs.db", "cat/.thumbnails/x.jpg", "cat/@eaDir/x.jpg", "cat/old/._y.jpg")
    dataset = DatasetFolder(root)
    assert (dataset.classes, listed(dataset), dataset.ignored) == (["cat"], [("cat/x.jpg", 0)], {})


def test_extensions_match_in_any_case_and_the_rest_are_counted(tmp_path):
    add(tmp_path, "a/1.JPG", "a/2.Jpeg", "a/notes.txt", "a/more.TXT", "README")
    dataset = DatasetFolder(tmp_path)
    assert [image.size for image, _ in dataset] == [(4, 3)] * 2
    assert dataset.ignored == {".txt": 2, "": 1}


def test_pictures_that_are_left_out_are_warned_of(tmp_path):
    add(tmp_path, "a/1.jpg", "a/2.HEIC", "a/3.heic", "loose.png")
    with pytest.warns(UserWarning, match=r"'.png': 1, '.heic': 2"):
        assert len(DatasetFolder(tmp_path)) == 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"extensions": ".NPY"}, ["1.npy", "2.npy"]),
        ({"is_valid_file": lambda path: Path(path).stem == "1"}, ["1.npy", "1.png"]),
        ({"extensions": [".npy"], "is_valid_file": lambda path: Path(path).stem == "1"}, ["1.npy"]),
    ],
)
def test_filters_choose_what_a_loader_of_ones_own_reads(tmp_path, options, expected):
    add(tmp_path, "a/1.npy", "a/2.npy", "a/1.png")
    assert [name for name, _ in DatasetFolder(tmp_path, os.path.basename, **options)] == expected


@pytest.mark.parametrize("name", ["猫", "🌷 tulip", "e\u0301", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_any_name_that_python_can_open_loads(tmp_path, name):
    dataset = DatasetFolder(add(tmp_path / name, f"{name}/{name}.png"))
    assert (dataset.classes, dataset[0][0].size) == ([name], (4, 3))


def test_links_are_followed_but_not_in_circles(tmp_path):
    add(tmp_path, "root/a/x.png", "elsewhere/y.png")
    (tmp_path / "root/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/a/up").symlink_to(tmp_path / "root")
    assert listed(DatasetFolder(tmp_path / "root")) == [("a/x.png", 0), ("b/y.png", 1)]


def test_a_broken_file_is_reported_with_its_path_and_index(tmp_path):
    add(tmp_path, "a/1.png", "a/2.png")
    (tmp_path / "a/2.png").write_bytes(b"")
    with pytest.raises(OSError, match=r"sample 1 is the file .*2\.png"):
        list(DataLoader(DatasetFolder(tmp_path, transform=ToTensor())))


def test_a_transform_cannot_end_a_loop_over_the_dataset(tmp_path):
    dataset = DatasetFolder(add(tmp_path, "a/1.png"), transform=lambda image: image.size[2])
    with pytest.raises(RuntimeError, match=r"sample 0, .*1\.png"):
        list(dataset)


def test_a_root_without_samples_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        DatasetFolder(tmp_path / "absent")
    with pytest.raises(RuntimeError, match=r"a folder for each class.*\{'.jpg': 2\}"):
        DatasetFolder(add(tmp_path, "1.jpg", "2.jpg"))
    with pytest.raises(TypeError, match="callable transform, but got list"):
        DatasetFolder(tmp_path, transform=[ToTensor()])
