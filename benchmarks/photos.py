"""Folders of JPEG files for the loading rows, made once under build/."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from rows import PHOTOS

ROOT = Path(__file__).resolve().parents[1] / "build" / "photos"
MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]


def link_copies(folder: Path, copies: int) -> None:
    for copy in range(copies):
        (folder / str(copy)).mkdir()
        for photo in PHOTOS.iterdir():
            (folder / str(copy) / f"{photo.stem}.jpg").symlink_to(photo)


def enlarge(folder: Path) -> None:
    """Enlarged photos with a sensor's noise, which gives files of a phone's size, about 2.7 MB."""
    (folder / "0").mkdir()
    noise = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1)).astype(np.int16)
    for photo in sorted(PHOTOS.iterdir())[:64]:
        pixels = np.asarray(Image.open(photo).convert("RGB").resize((4000, 3000))) + noise
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
            folder / "0" / f"{photo.stem}.jpg", quality=92
        )


FOLDERS: dict[str, Callable[[Path], None]] = {
    "imagenet": lambda folder: link_copies(folder, 8),
    "few": lambda folder: link_copies(folder, 1),
    "12mp": enlarge,
}


def folder(name: str) -> str:
    if not (ROOT / name).exists():
        draft = ROOT / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        FOLDERS[name](draft)
        draft.rename(ROOT / name)
    return str(ROOT / name)
