"""Write the sample of Fashion-MNIST that ships in datasets/fashion_sample.

It holds the first images of each class, in their original order. The source is a folder with the
four full files, such as the one that Debian's dataset-fashion-mnist installs.
"""

import argparse
import gzip
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.idx import read_idx

IMAGES_PER_CLASS = {"train": 500, "t10k": 100}
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
PACKAGE_FOLDER = Path(__file__).resolve().parents[1] / "datasets" / "fashion_sample"


def write_idx(path: Path, array: NDArray[np.uint8]) -> None:
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    # With no time stamp, a second run writes the same bytes.
    path.write_bytes(gzip.compress(header + array.tobytes(), mtime=0))


def write_sample(source: Path, destination: Path) -> None:
    for split, count in IMAGES_PER_CLASS.items():
        image_name, label_name = f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz"
        images, labels = read_idx(source / image_name, 3), read_idx(source / label_name, 1)
        firsts = [np.flatnonzero(labels == label)[:count] for label in range(10)]
        chosen = np.sort(np.concatenate(firsts))
        write_idx(destination / f"sample-{image_name}", images[chosen])
        write_idx(destination / f"sample-{label_name}", labels[chosen])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=DEBIAN_FOLDER)
    parser.add_argument("--destination", type=Path, default=PACKAGE_FOLDER)
    arguments = parser.parse_args()
    write_sample(arguments.source, arguments.destination)
