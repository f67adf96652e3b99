"""Where each published file comes from."""

from typing import NamedTuple


class Source(NamedTuple):
    """A file's address and checksum, and its folder in the cache."""

    url: str
    md5: str
    folder: str


_DATASET_HOST = "https://dataset.bj.bcebos.com/"
_MODEL_HOST = "http://paddlemodels.bj.bcebos.com/"

# By folder in the cache: the start of the address, and for each role the rest of it and the md5.
_FILES = {
    "mnist": (
        _DATASET_HOST + "mnist/",
        {
            "train-images": ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
            "train-labels": ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
            "test-images": ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
            "test-labels": ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
        },
    ),
    "fashion-mnist": (
        _DATASET_HOST + "fashion_mnist/",
        {
            "train-images": ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
            "train-labels": ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
            "test-images": ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
            "test-labels": ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
        },
    ),
    "cifar": (
        _DATASET_HOST + "cifar/",
        {
            "10": ("cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"),
            "100": ("cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"),
        },
    ),
    "flowers": (
        _MODEL_HOST + "flowers/",
        {
            "data": ("102flowers.tgz", "52808999861908f626f3c1f4e79d11fa"),
            "labels": ("imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"),
            "splits": ("setid.mat", "a5357ecc9cb78c4bef273ce3793fc85c"),
        },
    ),
    "voc2012": (
        _DATASET_HOST + "voc/",
        {"data": ("VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd")},
    ),
    "imdb": (
        _DATASET_HOST,
        {"data": ("imdb%2FaclImdb_v1.tar.gz", "7c2ac02c03563afcf9b574c7e56c153a")},
    ),
    "imikolov": (
        _DATASET_HOST,
        {"data": ("imikolov%2Fsimple-examples.tgz", "30177ea32e27c525793142b6bf2c8e2d")},
    ),
    "movielens": (
        _DATASET_HOST,
        {"data": ("movielens%2Fml-1m.zip", "c4d9eecfca2ab87c1945afe126590906")},
    ),
    "uci_housing": (
        _MODEL_HOST + "uci_housing/",
        {"data": ("housing.data", "d4accdce7a25600298819f8e28e8d593")},
    ),
    "conll05st": (
        _MODEL_HOST,
        {
            "data": ("conll05st/conll05st-tests.tar.gz", "387719152ae52d60422c016e92a742fc"),
            "words": ("conll05st%2FwordDict.txt", "ea7fb7d4c75cc6254716f0177a506baa"),
            "verbs": ("conll05st%2FverbDict.txt", "0d2977293bbb6cbefab5b0f97db1e77c"),
            "targets": ("conll05st%2FtargetDict.txt", "d8c7f03ceb5fc2e5a0fa7503a4353751"),
            "embedding": ("conll05st%2Femb", "bf436eb0faa1f6f9103017f8be57cdb7"),
        },
    ),
    "wmt14": (_MODEL_HOST + "wmt/", {"data": ("wmt14.tgz", "0791583d57d5beb693b9414c5b36798c")}),
    "wmt16": (_MODEL_HOST + "wmt/", {"data": ("wmt16.tar.gz", "0c38be43600334966403524a40dcd81e")}),
}

SOURCES = {
    f"{folder}/{role}": Source(start + name, md5, folder)
    for folder, (start, files) in _FILES.items()
    for role, (name, md5) in files.items()
}
