"""The ways in which each toolkit is run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Toolkit = Literal["sampan", "torch", "paddle", "onednn"]


@dataclass(frozen=True)
class Setup:
    name: str
    toolkit: Toolkit
    # What drives a training step: a hand-written loop, the same under `sampan.step()`, Model.fit,
    # or a loop around a network that went through torch.compile.
    driver: Literal["loop", "step", "fit", "compile"] = "loop"
    # Channels-last tensors and the fused optimizer in PyTorch; all cores in Paddle.
    tuned: bool = False
    workers: int = 0
    environment: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def is_peer(self) -> bool:
        return self.toolkit in ("torch", "paddle")


KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "16000000000"}

SAMPAN_FIT = Setup("sampan-fit", "sampan", driver="fit")
SAMPAN_STEP = Setup("sampan-step", "sampan", driver="step")
SAMPAN_EAGER = Setup("sampan-eager", "sampan")
TORCH = Setup("torch", "torch")
TORCH_BEST = Setup("torch-best", "torch", tuned=True, environment=KEEP_MEMORY)
TORCH_COMPILE = Setup("torch-compile", "torch", driver="compile")
TORCH_WORKERS = tuple(
    replace(TORCH_BEST, name=f"torch-best-workers-{count}", workers=count) for count in (1, 2)
)
PADDLE = Setup("paddle", "paddle")
PADDLE_ONEDNN = Setup(
    "paddle-onednn", "paddle", tuned=True, environment={"FLAGS_use_onednn": "1", **KEEP_MEMORY}
)
CONVOLUTIONS = Setup("onednn-convolutions", "onednn")

PEERS = (TORCH, TORCH_BEST, TORCH_COMPILE, PADDLE, PADDLE_ONEDNN)
TRAINING = (SAMPAN_FIT, SAMPAN_STEP, SAMPAN_EAGER, *PEERS)
DEFAULTS = (SAMPAN_EAGER, TORCH, PADDLE)
