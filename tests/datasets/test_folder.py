import os
import subprocess
import sys
import tracemalloc
import unicodedata
from pathlib import Path

import pytest
from PIL import Image

import sampan
from sampan.io import DataLoader
from sampan.vision.datasets import DatasetFolder, ImageFolder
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
    assert dataset.targets.tolist() == [0, 1, 1, 1]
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
    with pytest.raises(RuntimeError, match=r"sample 0 is .*1\.png"):
        list(dataset)


def test_a_root_without_samples_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        DatasetFolder(tmp_path / "absent")
    with pytest.raises(RuntimeError, match=r"a folder for each class.*\{'.jpg': 2\}"):
        DatasetFolder(add(tmp_path, "1.jpg", "2.jpg"))
    with pytest.raises(TypeError, match="callable transform, but got list"):
        DatasetFolder(tmp_path, transform=[ToTensor()])


def test_the_order_is_the_same_in_an_ascii_locale(tmp_path):
    add(tmp_path, "猫/x.png", "e\u0301/x.png", "f/x.png")
    program = (
        "import os, sys; from sampan.datasets import DatasetFolder as D; "
        "print([os.fsencode(name) for name in D(sys.argv[1]).classes], "
        "D(sys.argv[1], classes=['\\u732b', 'f', '\\xe9']).targets.tolist())"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-P", "-c", program, tmp_path]
    output = subprocess.check_output(command, env=os.environ | locale, text=True)
    assert (
        output.strip() == f"{[name.encode() for name in DatasetFolder(tmp_path).classes]} [1, 2, 0]"
    )


def test_a_validation_folder_is_matched_by_name(tmp_path):
    add(tmp_path, "dog/x.png", "cafe\u0301/x.png")
    dataset = DatasetFolder(tmp_path, classes=["dog", "ant", "café"])
    assert dataset.class_to_idx == {"dog": 0, "ant": 1, "café": 2}
    assert [label for _, label in dataset] == [2, 0]
    with pytest.raises(ValueError, match=r"\['dog'\] are not among the classes \['café'\]"):
        DatasetFolder(tmp_path, classes=["café"])
    with pytest.raises(ValueError, match="different names"):
        DatasetFolder(tmp_path, classes=["dog", "dog"])
    with pytest.raises(TypeError, match="a list of names"):
        DatasetFolder(tmp_path, classes={"dog", "café"})


def classifier():
    network = sampan.nn.Sequential(sampan.nn.Flatten(), sampan.nn.Linear(36, 4))
    model = sampan.Model(network)
    model.prepare(sampan.optimizer.SGD(0.1, network.parameters()), sampan.nn.CrossEntropyLoss())
    return model


def test_a_model_keeps_the_class_names_and_refuses_shifted_ones(tmp_path):
    names = [os.fsdecode(b"caf\xe9"), "e\u0301", "猫", "🌷"]
    add(tmp_path, *(f"train/{name}/x.png" for name in names), "val/猫/x.png")
    trained, model = classifier(), classifier()
    trained.fit(DatasetFolder(tmp_path / "train", transform=ToTensor()), verbose=0)
    trained.save(tmp_path / "model")
    model.load(tmp_path / "model")
    assert model.classes == names
    with pytest.raises(ValueError, match="would not mean the same"):
        model.evaluate(DatasetFolder(tmp_path / "val", transform=ToTensor()), verbose=0)
    matched = DatasetFolder(tmp_path / "val", transform=ToTensor(), classes=model.classes)
    assert model.evaluate(matched, verbose=0) == trained.evaluate([*DataLoader(matched)], verbose=0)


@pytest.mark.parametrize("whole", [True, False])
def test_class_names_are_not_paired_with_other_weights(tmp_path, whole):
    model, other = classifier(), classifier()
    model.classes = ["a", "b"]
    model.save(tmp_path / "model")
    if whole:
        other.save(tmp_path / "model")
    else:
        sampan.save(other.network.state_dict(), tmp_path / "model.pdparams")
    model.load(tmp_path / "model", reset_optimizer=True)
    assert model.classes is None


def test_assigning_samples_or_targets_changes_what_is_loaded(tmp_path):
    dataset = DatasetFolder(add(tmp_path, "a/1.png", "b/2.png", "b/3.png"), transform=ToTensor())
    dataset.samples = [sample for sample in dataset.samples if sample[1] == 1]
    assert listed(dataset) == [("b/2.png", 1), ("b/3.png", 1)]
    dataset.targets = [5, 6]
    dataset.targets[0] = 7
    assert next(iter(DataLoader(dataset, batch_size=3)))[1].tolist() == [7, 6]
    with pytest.raises(ValueError, match="each of 2 samples"):
        dataset.targets = [1]
    with pytest.raises(TypeError):
        dataset.samples[0] = dataset.samples[1]
    with pytest.raises(AttributeError):
        dataset.samples.pop()


def test_an_image_folder_has_every_visible_image_and_no_labels(tmp_path):
    add(tmp_path, "b.PNG", "a/deep/1.jpg", "a/._1.jpg", ".git/x.png", "notes.txt")
    dataset = ImageFolder(tmp_path, os.path.basename)
    assert (list(dataset), dataset.ignored) == ([["b.PNG"], ["1.jpg"]], {".txt": 1})
    dataset.samples = dataset.samples[1:]
    assert list(dataset) == [["1.jpg"]]


@pytest.mark.slow
def test_a_hundred_thousand_files_take_little_more_memory_than_their_paths(tmp_path):
    for label in range(100):
        (tmp_path / str(label)).mkdir()
        for number in range(1000):
            (tmp_path / str(label) / f"{number}.jpg").touch()
    tracemalloc.start()
    dataset = DatasetFolder(tmp_path)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(dataset) == 100_000
    assert held < sum(len(path) + 24 for path, _ in dataset.samples)
