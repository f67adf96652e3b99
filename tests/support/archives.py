"""Archives in the layouts of the published datasets, made at test time."""

import gzip
import io
import lzma
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SHARED = Path(__file__).resolve().parents[2].parent / "shared" / "data"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"there is no {name} in ../shared/data")
    return SHARED / name


def shared_lines(name):
    return lzma.decompress(shared(name).read_bytes()).decode().rstrip("\n").split("\n")


def write_archive(path, members):
    """A zip or a tar, as the name says, of `members`: names with their bytes or text."""
    members = {n: c.encode() if isinstance(c, str) else c for n, c in members.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as package:
            for name, content in members.items():
                package.writestr(name, content)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def encoded(image, kind, **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
        file, kind, **options
    )
    return file.getvalue()


def cifar_batch(images, **labels):
    rows = np.ascontiguousarray(images.transpose(0, 3, 1, 2)).reshape(len(images), -1)
    return pickle.dumps({b"data": rows} | {key.encode(): v for key, v in labels.items()}, 4)


def cifar10(folder, images, labels):
    """The last sixth is the test split. As in the published file, the batches are out of order."""
    names = [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]
    parts = zip(names, np.split(images, 6), np.split(np.array(labels), 6), strict=True)
    members = {name: cifar_batch(part, labels=ids.tolist()) for name, part, ids in parts}
    members["batches.meta"] = pickle.dumps({b"label_names": [b"c%d" % n for n in range(10)]}, 4)
    members["readme.html"] = "<meta>"
    members = {f"cifar-10-batches-py/{name}": members[name] for name in reversed(members)}
    return write_archive(folder / "cifar-10-python.tar.gz", members)


def cifar100(folder, images, labels):
    half = len(images) // 2
    members = {
        f"cifar-100-python/{name}": cifar_batch(
            images[part], fine_labels=labels[part], coarse_labels=[0] * half
        )
        for name, part in (("train", slice(half)), ("test", slice(half, None)))
    }
    members["cifar-100-python/meta"] = pickle.dumps({b"fine_label_names": [b"apple", b"bee"]}, 4)
    return write_archive(folder / "cifar-100-python.tar.gz", members)


FLOWER_LABELS = [77, 1, 102, 5, 5, 9]
FLOWER_SPLITS = {"tstid": [6, 1, 3], "trnid": [2], "valid": [4, 5]}


def flowers(folder, jpegs):
    from scipy.io import savemat

    members = {f"jpg/image_{number:05}.jpg": jpeg for number, jpeg in enumerate(jpegs, 1)}
    savemat(folder / "imagelabels.mat", {"labels": np.array([FLOWER_LABELS], np.uint8)})
    savemat(folder / "setid.mat", {k: np.array([v], np.uint16) for k, v in FLOWER_SPLITS.items()})
    archive = write_archive(folder / "102flowers.tgz", members)
    return archive, folder / "imagelabels.mat", folder / "setid.mat"


def voc_mask(number):
    return np.array([0, 1, 20, 255], np.uint8)[noise(number, 12, 16) % 4]


def voc2012(folder):
    members = {
        f"ImageSets/Segmentation/{split}.txt": names
        for split, names in {"train": "0\n1\n", "val": "2\n", "trainval": "0\n1\n2\n"}.items()
    }
    for number in range(3):
        mask = Image.fromarray(voc_mask(number))
        mask.putpalette(noise(0, 768).tobytes())
        members[f"SegmentationClass/{number}.png"] = encoded(mask, "PNG")
        members[f"JPEGImages/{number}.jpg"] = encoded(noise(number, 12, 16, 3), "JPEG")
    members = {f"VOCdevkit/VOC2012/{name}": content for name, content in members.items()}
    return write_archive(folder / "VOCtrainval_11-May-2012.tar", members)


def imdb(folder, reviews):
    """`reviews` are triples of a split, 'pos', 'neg' or 'unsup', and a text."""
    members = {
        f"aclImdb/{split}/{kind}/{number}_7.txt": text
        for number, (split, kind, text) in enumerate(reviews)
    }
    members["aclImdb/train/urls_pos.txt"] = "url url url url"
    return write_archive(folder / "aclImdb_v1.tar.gz", members)


def imikolov(folder, **splits):
    members = {f"./simple-examples/data/ptb.{split}.txt": text for split, text in splits.items()}
    members["./simple-examples/data/ptb.char.train.txt"] = "a b c"
    return write_archive(folder / "simple-examples.tgz", members)


def movielens(folder, extra_rating=""):
    draws = np.random.default_rng(0).integers([1, 1, 1], [3, 4, 6], size=(200, 3))
    members = {
        "movies.dat": "1::Toy Story (1995)::Comedy|Animation\n2::Misérables, Les (1995)::Drama\n"
        "3::Story (A Toy) (2000)::War|Drama|Comedy\n",
        "users.dat": "1::F::1::10::48067\n2::M::56::16::70072-1\n",
        "ratings.dat": "1::2::5::978300760\n"
        + "".join(f"{user}::{film}::{stars}::978300760\n" for user, film, stars in draws)
        + extra_rating,
    }
    members = {f"ml-1m/{name}": text.encode("latin-1") for name, text in members.items()}
    return write_archive(folder / "ml-1m.zip", members)


CONLL_WORDS = "The\ncat\nsaid\nit\nran\nhome\n\nYes\n\nRun\n\n"
CONLL_ROLES = """- (A0* *
- *) *
say (V*) *
- (A1* (A0*)
run * (V*)
- *) (AM-DIR*)

-

run (V*)

"""


def conll05(folder, words=CONLL_WORDS, roles=CONLL_ROLES):
    members = {
        f"conll05st-release/test.wsj/{kind}/test.wsj.{kind}.gz": gzip.compress(text.encode())
        for kind, text in (("words", words), ("props", roles))
    }
    files = {
        "wordDict.txt": "<unk>\nbos\neos\ncat\nsaid\nit\nran\nhome\n",
        "verbDict.txt": "run\nsay\n",
        "targetDict.txt": "B-V\nI-V\nB-A1\nI-A1\nB-AM-DIR\nB-A0\nI-A0\nO\n",
        "emb": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    archive = write_archive(folder / "conll05st-tests.tar.gz", members)
    return archive, *(folder / name for name in files)


def wmt14(folder, source_words, target_words, **splits):
    members = {f"wmt14/{split}/{split}": text for split, text in splits.items()}
    for name, words in (("src", source_words), ("trg", target_words)):
        members[f"wmt14/{name}.dict"] = "\n".join(["<s>", "<e>", "<unk>", *words, ""])
    return write_archive(folder / "wmt14.tgz", members)


def wmt16(folder, **splits):
    members = {f"wmt16/{split}": text for split, text in splits.items()}
    return write_archive(folder / "wmt16.tar.gz", members)
