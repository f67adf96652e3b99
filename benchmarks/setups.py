"""The ways in which each toolkit is run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Toolkit = Literal["sampan", "torch", "paddle"]


@dataclass(frozen=True)
class Setup:
    name: str
    toolkit: Toolkit
    # What drives a training step: a hand-written loop, the same under `sampan.step()` with the loss
    # printed before `backward`, Model.fit, or a loop around a network that went through
    # torch.compile, or was traced and frozen, which folds its batch norms, or then also had its
    # weights packed for oneDNN. On a GPU, also torch.compile's mode with CUDA graphs, or a whole
    # eager step that is captured as one graph by hand.
    driver: Literal["loop", "step", "fit", "compile", "frozen", "packed", "graphs", "captured"] = (
        "loop"
    )
    # Channels-last tensors, ReLU in place and the fused optimizer in PyTorch; all cores in Paddle.
    tuned: bool = False
    workers: int = 0
    # How photos are read: through Pillow, as torchvision's uint8 tensors, with OpenCV in Paddle, or
    # from Sampan's cache. Sampan otherwise decodes them itself. "host" feeds a GPU from a dataset
    # of uint8 images, in place of batches that are there already.
    images: Literal["pil", "tensor", "cv2", "cache", "host"] = "pil"
    # The type of mixed precision.
    half: Literal["bfloat16", "float16"] | None = None
    environment: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def is_peer(self) -> bool:
        """Whether the aims are set against it. Few training loops can be captured by hand."""
        return self.toolkit in ("torch", "paddle") and self.driver != "captured"


def with_workers(setup: Setup, *counts: int) -> tuple[Setup, ...]:
    return tuple(replace(setup, name=f"{setup.name}-workers-{n}", workers=n) for n in counts)


KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}

SAMPAN_FIT = Setup("sampan-fit", "sampan", driver="fit")
SAMPAN_STEP = Setup("sampan-step", "sampan", driver="step")
SAMPAN_EAGER = Setup("sampan-eager", "sampan")
TORCH = Setup("torch", "torch")
TORCH_BEST = Setup("torch-best", "torch", tuned=True, environment=KEEP_MEMORY)
TORCH_COMPILE = replace(TORCH_BEST, name="torch-compile", driver="compile")
TORCH_WORKERS = with_workers(TORCH_BEST, 1, 2)
PADDLE = Setup("paddle", "paddle")
PADDLE_ONEDNN = Setup(
    "paddle-onednn", "paddle", tuned=True, environment={"FLAGS_use_onednn": "1", **KEEP_MEMORY}
)

PEERS = (TORCH, TORCH_BEST, TORCH_COMPILE, PADDLE, PADDLE_ONEDNN)
TRAINING = (SAMPAN_FIT, SAMPAN_STEP, SAMPAN_EAGER, *PEERS)
FITTING = (SAMPAN_FIT, *PEERS)
INFERENCE = (
    Setup("sampan-model", "sampan", driver="fit"),
    *PEERS,
    replace(TORCH_BEST, name="torch-frozen", driver="frozen"),
    replace(TORCH_BEST, name="torch-packed", driver="packed"),
)
DEFAULTS = (SAMPAN_EAGER, TORCH, PADDLE)

SAMPAN_LOADER = Setup("sampan-loader", "sampan")
TORCH_LOADERS = with_workers(replace(TORCH, environment=KEEP_MEMORY), 0, 1, 2, 3)
PHOTO_LOADING = (
    SAMPAN_LOADER,
    Setup("sampan-cache", "sampan", images="cache"),
    *TORCH_LOADERS,
    *with_workers(Setup("torch-v2", "torch", images="tensor", environment=KEEP_MEMORY), 0, 2, 3),
    *with_workers(replace(PADDLE, environment=KEEP_MEMORY), 2),
    *with_workers(Setup("paddle-cv2", "paddle", images="cv2", environment=KEEP_MEMORY), 0, 2, 3),
)
PYTHON_LOADING = (*with_workers(Setup("sampan", "sampan"), 0, 1, 2), *TORCH_LOADERS[:3])

GPU_FIT = replace(SAMPAN_FIT, half="bfloat16")
GPU_LOOPS = (replace(SAMPAN_STEP, half="bfloat16"), replace(SAMPAN_EAGER, half="bfloat16"))
GPU_FROM_HOST = replace(GPU_FIT, name="sampan-uint8", images="host")
GPU_FLOAT16 = replace(SAMPAN_FIT, name="sampan-float16", half="float16")
GPU_FLOAT32 = (
    replace(SAMPAN_FIT, name="sampan-tf32"),
    replace(SAMPAN_FIT, name="sampan-float32", environment={"NVIDIA_TF32_OVERRIDE": "0"}),
)
GPU_TORCH = Setup("torch-eager", "torch", tuned=True, half="bfloat16")
GPU_CAPTURED = replace(GPU_TORCH, name="torch-captured", driver="captured")
GPU_CONTEST = (
    GPU_FIT,
    GPU_TORCH,
    replace(GPU_TORCH, name="torch-compile", driver="compile"),
    replace(GPU_TORCH, name="torch-graphs", driver="graphs"),
)
