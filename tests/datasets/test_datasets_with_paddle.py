"""The same archives, read by Paddle and by Sampan."""

import io
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import archives
import sampan
from archives import shared, shared_lines
from peers import run_in_peer

pytestmark = pytest.mark.slow

# Up to 300 items of each dataset, spread over its whole length.
READ = """
for number, (name, arguments) in enumerate({calls!r}):
    kind = getattr(paddle.text, name, None) or getattr(paddle.vision.datasets, name)
    dataset = kind(*arguments)
    results[f"{{number}} length"] = len(dataset)
    for index in range(0, len(dataset), 1 + len(dataset) // 300):
        for place, field in enumerate(dataset[index]):
            results[f"{{number}} {{index}} {{place}}"] = np.array({field})
"""
# Paddle writes WMT16's vocabularies to its cache, and its environment has no SciPy.
PEER = """
import os, sys, types
import paddle
paddle.dataset.common.DATA_HOME = os.getcwd()
os.mkdir("wmt16")
sys.modules["scipy"] = sys.modules["scipy.io"] = types.SimpleNamespace(loadmat=lambda path: arrays)
"""


def assert_same(calls, field="field", arrays=None):
    """`field` is an expression for what is compared."""
    calls = [(name, [str(a) if hasattr(a, "parts") else a for a in rest]) for name, *rest in calls]
    source = READ.format(calls=calls, field=field)
    ours = {}
    exec(source, {"paddle": sampan, "np": np, "results": ours})
    theirs = run_in_peer("paddle", PEER + source, arrays)
    assert ours.keys() == theirs.keys()
    assert all(ours[f"{number} length"] for number in range(len(calls)))
    for key, expected in theirs.items():
        assert_array_equal(ours[key], expected, err_msg=key, strict=True)


def caption_pairs(split):
    sides = (shared_lines(f"multi30k/tok/{split}.lc.norm.tok.{lang}.xz") for lang in ("en", "de"))
    return "".join(f"{english}\t{german}\n" for english, german in zip(*sides, strict=True))


def test_image_datasets_have_paddles_items(tmp_path):
    with tarfile.open(shared("cifar10/cifar10-subset.tar.xz")) as archive:
        members = [member for member in archive if member.isfile()][:120]
        pixels = np.stack([Image.open(io.BytesIO(archive.extractfile(m).read())) for m in members])
    labels = [number % 10 for number in range(120)]
    photos = sorted(shared("flowers/val/roses").iterdir())[:6]
    files = {
        "Cifar10": [archives.cifar10(tmp_path, pixels, labels)],
        "Cifar100": [archives.cifar100(tmp_path, pixels, labels)],
        "Flowers": archives.flowers(tmp_path, [photo.read_bytes() for photo in photos]),
        "VOC2012": [archives.voc2012(tmp_path)],
    }
    calls = [
        (name, *paths, "valid" if name == "VOC2012" else mode, None, False, backend)
        for name, paths in files.items()
        for mode, backend in (("train", "pil"), ("test", "cv2"))
    ]
    calls += [("DatasetFolder", shared("flowers/val")), ("ImageFolder", shared("flowers/val"))]
    tables = archives.FLOWER_SPLITS | {"labels": archives.FLOWER_LABELS}
    assert_same(calls, arrays={name: np.array([row]) for name, row in tables.items()})


def test_text_datasets_have_paddles_items(tmp_path):
    rows = [line.split("\t") for line in shared_lines("sst2/dev.tsv.xz")[1:]]
    reviews = [
        (("train", "test")[number % 2], ("neg", "pos")[int(label)], text.title())
        for number, (label, text) in enumerate(rows)
    ]
    imdb = archives.imdb(tmp_path, reviews)
    splits = ("train", "valid", "test")
    ptb = archives.imikolov(
        tmp_path, **{s: "\n".join(shared_lines(f"ptb/ptb.{s}.txt.xz")) for s in splits}
    )
    pairs = caption_pairs("val")
    words = list(dict.fromkeys(pairs.split()))
    wmt14 = archives.wmt14(tmp_path, words, words[::-1], train=pairs)
    calls = [("Imdb", imdb, mode, 3) for mode in ("train", "test")]
    calls += [("Imikolov", ptb, "NGRAM", 5, "train"), ("Imikolov", ptb, "SEQ", 20, "test", 0)]
    calls += [("UCIHousing", shared("uci-housing/housing.data"), m) for m in ("train", "test")]
    calls += [("WMT14", wmt14, "train", 500)]
    assert_same(calls)


def test_movielens_has_paddles_split_and_items_up_to_its_changing_ids(tmp_path):
    path = archives.movielens(tmp_path)
    names = "list((dataset.categories_dict, dataset.movie_title_dict)[place - 5])"
    calls = [("Movielens", path, "train"), ("Movielens", path, "test", 0.3, 7)]
    assert_same(calls, f"np.array({names})[field] if place in (5, 6) else field")


def test_conll_has_paddles_items_up_to_its_changing_ids(tmp_path):
    field = "np.array(list(dataset.label_dict))[field] if place == 8 else field"
    assert_same([("Conll05st", *archives.conll05(tmp_path))], field)


def test_wmt16_has_paddles_source_ids_in_either_language(tmp_path):
    path = archives.wmt16(tmp_path, train=caption_pairs("train"), val=caption_pairs("val"))
    # Paddle numbers the target with words of the source language, so only its length compares.
    calls = [("WMT16", path, "val", 900, 901, "en"), ("WMT16", path, "val", 902, 903, "de")]
    assert_same(calls, "len(field) if place else field")
