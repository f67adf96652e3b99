"""CIFAR, Flowers and VOC2012, from archives in their published layouts."""

import io
import os
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import archives
from archives import encoded, noise, voc_mask, write_archive
from sampan.io import DataLoader
from sampan.vision import transforms as T
from sampan.vision.datasets import VOC2012, Cifar10, Cifar100, Flowers

PIXELS = noise(0, 12, 32, 32, 3)
LABELS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 0, 8]
JPEGS = [encoded(noise(number, 20, 24, 3), "JPEG") for number in range(6)]


@pytest.mark.parametrize(
    ("kind", "make", "role", "boundary", "first_class"),
    [(Cifar10, archives.cifar10, "10", 10, "c0"), (Cifar100, archives.cifar100, "100", 6, "apple")],
)
def test_cifar_downloads_and_gives_images_in_order(
    server, tmp_path, kind, make, role, boundary, first_class
):
    server.publish(f"cifar/{role}", make(tmp_path, PIXELS, LABELS).read_bytes())
    train, test = kind(), kind(mode="TEST")
    assert (len(train), train.classes[0], len(server.requests)) == (boundary, first_class, 1)
    for (image, label), pixels, expected in zip([*train, *test], PIXELS, LABELS, strict=True):
        assert image.mode == "RGB"
        assert_array_equal(image, pixels)
        assert_array_equal(label, np.array(expected, np.int64), strict=True)


def test_cifar_reads_the_pickles_of_python_2(tmp_path):
    planes = PIXELS[0].transpose(2, 0, 1).tobytes()
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"  # noqa: E501
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    array += (
        b"(K\x01K\x01M\x00\x0c\x86" + dtype + b"\x89T" + struct.pack("<I", 3072) + planes + b"tb"
    )
    batch = b"\x80\x02}(U\x04data" + array + b"U\x06labels]K\x07au."
    ((image, label),) = Cifar10(write_archive(tmp_path / "a.tgz", {"test_batch": batch}), "test")
    assert_array_equal(image, PIXELS[0])
    assert label == 7


def test_a_cifar_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = write_archive(tmp_path / "a.tgz", {"data_batch_1": pickle.dumps(MakesFolder())})
    with pytest.raises(ValueError, match="data_batch_1.*mkdir, and loading runs no code"):
        Cifar10(path)
    assert not (tmp_path / "ran").exists()


def test_the_wrong_cifar_archive_is_explained(tmp_path):
    with pytest.raises(ValueError, match="the Python version of Cifar10"):
        Cifar10(write_archive(tmp_path / "a.tgz", {"data_batch_1.bin": b"1"}))
    with pytest.raises(ValueError, match="the Python version of Cifar10"):
        Cifar10(archives.cifar100(tmp_path, PIXELS, LABELS))


def test_replacing_cifar_data_filters_samples_and_batches(tmp_path):
    dataset = Cifar10(archives.cifar10(tmp_path, PIXELS, LABELS), transform=T.Transpose())
    dataset.data = [pair for pair in dataset.data if pair[1] == 1]
    ((images, labels),) = DataLoader(dataset, batch_size=8)
    assert_array_equal(images.numpy(), PIXELS[[1, 3]].transpose(0, 3, 1, 2))
    assert labels.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("mode", "numbers"), [("train", [6, 1, 3]), ("valid", [4, 5]), ("test", [2])]
)
def test_flowers_downloads_and_has_paddles_splits(server, tmp_path, mode, numbers):
    for role, path in zip(
        ("data", "labels", "splits"), archives.flowers(tmp_path, JPEGS), strict=True
    ):
        server.publish(f"flowers/{role}", path.read_bytes())
    for (image, label), number in zip(Flowers(mode=mode), numbers, strict=True):
        assert_array_equal(image, Image.open(io.BytesIO(JPEGS[number - 1])))
        assert_array_equal(label, np.array([archives.FLOWER_LABELS[number - 1]]), strict=True)


def test_flowers_writes_nothing_beside_the_archive_and_can_be_cut(tmp_path):
    files = archives.flowers(tmp_path, JPEGS)
    dataset = Flowers(*files, backend="cv2")
    dataset.indexes = dataset.indexes[1:]
    assert [(image.dtype, *label) for image, label in dataset] == [("f4", 77), ("f4", 102)]
    assert set(tmp_path.iterdir()) == set(files)


def test_flowers_names_the_file_at_fault(tmp_path):
    data, labels, splits = archives.flowers(tmp_path, JPEGS[:5])
    with pytest.raises(ValueError, match="102flowers.tgz: there is no jpg/image_00006.jpg"):
        Flowers(data, labels, splits)
    with pytest.raises(ValueError, match="setid.mat: expected a MATLAB file with.*'labels'"):
        Flowers(data, splits, labels)


@pytest.mark.parametrize(
    ("mode", "numbers"), [("train", [0, 1]), ("valid", [2]), ("test", [2]), ("trainval", [0, 1, 2])]
)
def test_voc_downloads_and_gives_masks_of_class_indices(server, tmp_path, mode, numbers):
    server.publish("voc2012/data", archives.voc2012(tmp_path).read_bytes())
    dataset = pickle.loads(pickle.dumps(VOC2012(mode=mode)))
    for (image, mask), number in zip(dataset, numbers, strict=True):
        assert (image.mode, image.size, mask.mode) == ("RGB", (16, 12), "P")
        assert_array_equal(mask, voc_mask(number))


def test_a_voc_mask_moves_with_the_image_if_the_keys_say_so(tmp_path):
    path = archives.voc2012(tmp_path)
    flip = T.RandomHorizontalFlip(1, keys=("image", "mask"))
    image, mask = VOC2012(path, transform=T.Compose([flip, T.ToTensor()]))[1]
    assert image.shape == [3, 12, 16]
    assert_array_equal(mask, voc_mask(1)[:, ::-1])
    with pytest.raises(ValueError, match="Resize would move the image without its mask"):
        VOC2012(path, transform=T.Compose([flip, T.Resize(8)]))[0]
