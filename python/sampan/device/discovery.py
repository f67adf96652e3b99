"""Finding NVIDIA's libraries and GPUs, without starting one."""

import os
import sys
import warnings
from pathlib import Path

from sampan import _engine

_PCI_DEVICES = Path("/sys/bus/pci/devices")


def wheel_folders() -> list[str]:
    """Return the folders on `sys.path` in which NVIDIA's wheels keep their libraries."""
    folders = (
        os.path.abspath(os.path.join(entry, "nvidia", package, "lib"))
        for entry in sys.path
        for package in ("cu13", "cudnn")
    )
    return list(filter(os.path.isdir, folders))


def why_no_gpu() -> str | None:
    """Return what keeps the GPU from being used, or None if nothing does."""
    try:
        _engine.require_usable_gpu(_engine.selected_gpu())
    except RuntimeError as error:
        return str(error)
    return None


def _has_nvidia_gpu() -> bool:
    if _engine.count_gpus():
        return True
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    # The bus also lists a card whose driver is missing or broken. Class 3 is that of displays.
    return any(
        vendor.read_text().strip() == "0x10de"
        and vendor.with_name("class").read_text().startswith("0x03")
        for vendor in _PCI_DEVICES.glob("*/vendor")
    )


def warn_of_unused_gpu() -> None:
    """Say why the CPU was chosen, if the machine has an NVIDIA GPU."""
    if _has_nvidia_gpu():
        warnings.warn(
            f"This machine has an NVIDIA GPU, but Sampan runs on the CPU: {why_no_gpu()}. "
            "Run `sampan doctor` for details, or choose the CPU with SAMPAN_DEVICE=cpu",
            RuntimeWarning,
            stacklevel=2,
        )
