"""Dataset readers, with their download and cache. `vision` and `text` re-export theirs."""

from sampan.datasets.cifar import Cifar10, Cifar100
from sampan.datasets.coco import COCODetection
from sampan.datasets.conll05 import Conll05st
from sampan.datasets.flowers import Flowers
from sampan.datasets.folder import DatasetFolder, ImageFolder
from sampan.datasets.image_table import ImageTable
from sampan.datasets.imdb import Imdb
from sampan.datasets.imikolov import Imikolov
from sampan.datasets.mnist import MNIST, FashionMNIST, FashionMNISTSample
from sampan.datasets.movielens import Movielens
from sampan.datasets.text_table import TextTable
from sampan.datasets.uci_housing import UCIHousing
from sampan.datasets.voc import VOC2012, VOCDetection
from sampan.datasets.wmt import WMT14, WMT16

__all__ = [
    "MNIST",
    "VOC2012",
    "WMT14",
    "WMT16",
    "COCODetection",
    "Cifar10",
    "Cifar100",
    "Conll05st",
    "DatasetFolder",
    "FashionMNIST",
    "FashionMNISTSample",
    "Flowers",
    "ImageFolder",
    "ImageTable",
    "Imdb",
    "Imikolov",
    "Movielens",
    "TextTable",
    "UCIHousing",
    "VOCDetection",
]
