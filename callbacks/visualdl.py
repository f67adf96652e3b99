"""Logging for VisualDL."""

import contextlib
from typing import Any

from sampan.callbacks.scalars import ScalarFileLogger


class VisualDL(ScalarFileLogger):
    """Logs scalars to `log_dir`, by default `logs` in fit's `save_dir`. It needs visualdl."""

    _package = "visualdl"
    _pattern = "vdlrecords.{}.sampan.log"

    def _open(self, resources: contextlib.ExitStack) -> Any:
        from visualdl import LogWriter

        path = self._prepare_file()
        return resources.enter_context(LogWriter(str(path.parent), file_name=path.name))

    def _send(self, scalars: dict[str, float], step: int) -> None:
        for tag, value in scalars.items():
            # VisualDL refuses a tag with a percent sign.
            self._sink.add_scalar(tag.replace("%", "_"), value, step)
        self._sink.flush()
