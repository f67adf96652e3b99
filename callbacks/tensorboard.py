"""Logging for TensorBoard."""

import contextlib
import struct
import time
from typing import IO, Any

from sampan.callbacks.scalars import ScalarFileLogger


def _append(file: IO[bytes], **fields: Any) -> None:
    # tensorboardX's own writers cannot append, and their flush does not wait for queued events.
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(wall_time=time.time(), **fields).SerializeToString()
    parts = struct.pack("<Q", len(event)), event
    file.write(b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts))
    file.flush()


class TensorBoard(ScalarFileLogger):
    """Logs scalars to `log_dir`, by default `logs` in fit's `save_dir`. It needs tensorboardX."""

    _package = "tensorboardX"
    _pattern = "events.out.tfevents.{}.sampan"

    def _open(self, resources: contextlib.ExitStack) -> IO[bytes]:
        file = resources.enter_context(self._prepare_file().open("ab"))
        if not file.tell():
            _append(file, file_version="brain.Event:2")
        return file

    def _send(self, scalars: dict[str, float], step: int) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        _append(self._sink, step=step, summary={"value": values})
