"""Logging to Weights & Biases."""

import contextlib
import os
from typing import Any

from sampan.callbacks.scalars import ScalarLogger


class WandbCallback(ScalarLogger):
    """Logs scalars to the open wandb run, or else to one that lasts as long as `fit`.

    All arguments but `log_freq` go to `wandb.init`. A resumed `fit` continues the same run.
    """

    _package = "wandb"

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | os.PathLike[str] | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        *,
        log_freq: int = 10,
        **kwargs: Any,
    ) -> None:
        super().__init__(log_freq)
        named = {
            "project": project,
            "entity": entity,
            "name": name,
            "dir": dir,
            "mode": mode,
            "job_type": job_type,
        }
        self.wandb_args = {key: value for key, value in named.items() if value is not None} | kwargs
        self._id: str | None = None

    @property
    def run(self) -> Any:
        """The wandb run while training goes on, and else None."""
        return self._sink

    def on_train_begin(self, logs: Any = None) -> None:
        self._id = None

    def _open(self, resources: contextlib.ExitStack) -> Any:
        import wandb

        if (run := wandb.run) is None:
            again = {} if self._id is None else {"id": self._id, "resume": "allow"}
            run = resources.enter_context(wandb.init(**(self.wandb_args | again)))
            self._id = run.id
        elif self.wandb_args:
            raise ValueError(
                f"a wandb run is already open, so {', '.join(self.wandb_args)} would have no "
                "effect; call wandb.finish() first, or give WandbCallback no settings"
            )
        # wandb's own step cannot go back, as a resumed run does.
        for group in ("train", "epoch", "eval"):
            run.define_metric(f"{group}/*", step_metric="updates")
        return run

    def _send(self, scalars: dict[str, float], step: int) -> None:
        self._sink.log({**scalars, "updates": step})

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "id": self._id}

    def set_state_dict(self, state: dict[str, Any]) -> None:
        super().set_state_dict(state)
        self._id = state["id"]
