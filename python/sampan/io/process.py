"""One worker process as the loader sees it: starting it, talking to it and stopping it."""

import contextlib
import fcntl
import os
import pickle
import signal
import socket
import subprocess
import sys
import time

from sampan import _engine
from sampan.io.parcel import ONE_THREAD, Parcel
from sampan.io.randomness import SETUP
from sampan.io.replies import HEADER, STATUS_BYTES, Slot

# It never imports the user's script, so that needs no `__main__` guard.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from sampan.io.worker import main; "
    "main(*map(int, sys.argv[1].split()))"
)
_READ_BYTES = 1 << 16
_STACK_SECONDS = 1.0


class Process:
    """Nothing here blocks, so a worker that is busy sending cannot deadlock with the loader."""

    def __init__(self, number: int, count: int, slots: int) -> None:
        self.number = number
        self.is_up = False
        self.unsent = bytearray()
        self._unread = bytearray()
        with contextlib.ExitStack() as own, contextlib.ExitStack() as theirs:

            def closing(stack: contextlib.ExitStack, descriptor: int) -> int:
                stack.callback(os.close, descriptor)
                return descriptor

            def connect() -> tuple[socket.socket, int]:
                near, far = socket.socketpair()
                return own.enter_context(near), theirs.enter_context(far).fileno()

            self.channel, far_channel = connect()
            self._parcels, far_parcels = connect()
            self.channel.setblocking(False)
            self._status = closing(own, _engine.memory_file("sampan-status"))
            os.write(self._status, SETUP.to_bytes(STATUS_BYTES // 2, sys.byteorder) * 2)
            self.slots = [
                Slot(closing(own, _engine.memory_file("sampan-batch"))) for _ in range(slots)
            ]
            far_lifeline, _ = map(closing, (theirs, own), os.pipe())
            files = [far_channel, far_parcels, self._status, *(s.descriptor for s in self.slots)]
            numbers = " ".join(map(str, [number, count, *files]))
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _PROGRAM, numbers, *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[*files, far_lifeline],
                # With one hash seed, all workers see a set of strings in the same order.
                env={"PYTHONHASHSEED": "0", **os.environ, **ONE_THREAD, "SAMPAN_DEVICE": "cpu"},
                # Ctrl-C is for the loader alone.
                start_new_session=True,
            )
            # The kernel kills the worker when our end closes, however we die and whatever it does.
            fcntl.fcntl(far_lifeline, fcntl.F_SETOWN, -self._process.pid)
            fcntl.fcntl(far_lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(far_lifeline, fcntl.F_SETFL, os.O_ASYNC)
            self._resources = own.pop_all()

    def kill(self) -> None:
        """Kill it, with any processes that it has started."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def release(self) -> None:
        """Wait for it to end, and close all that it used."""
        self._process.wait()
        self._resources.close()
        for slot in self.slots:
            slot.unmap()

    def has_ended(self) -> bool:
        """Whether the process is gone."""
        return self._process.poll() is not None

    def want(self, pass_number: int) -> None:
        """Have it skip the commands of every other pass."""
        os.pwrite(self._status, pass_number.to_bytes(8, sys.byteorder), 8)

    def hand_over(self, parcel: Parcel) -> None:
        """Send the file for the next "begin" command."""
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._parcels, [b"."], [parcel.file.fileno()])

    def send(self, *command: object) -> None:
        """Send a command, or as much of it as fits for now."""
        self.unsent += pickle.dumps(command, pickle.HIGHEST_PROTOCOL)
        self.flush()

    def flush(self) -> None:
        """Send more of what did not fit. A death is noticed when the reply is due."""
        with contextlib.suppress(BlockingIOError, ConnectionError):
            del self.unsent[: self.channel.send(self.unsent, socket.MSG_NOSIGNAL)]

    def receive(self, pass_number: int) -> bytes | None:
        """The next reply of this pass, if the whole of it has come."""
        while True:
            if len(self._unread) >= HEADER.size:
                self.is_up = True
                number, length = HEADER.unpack_from(self._unread)
                if len(self._unread) >= (end := HEADER.size + length):
                    reply = bytes(self._unread[HEADER.size : end])
                    del self._unread[:end]
                    if number == pass_number:
                        return reply
                    continue
            try:
                data = self.channel.recv(_READ_BYTES)
            except (BlockingIOError, ConnectionError):
                return None
            if not data:
                return None
            self._unread += data

    def position(self) -> int:
        """The position of the sample that it began last."""
        return int.from_bytes(os.pread(self._status, 8, 0), sys.byteorder)

    def _printed(self, start: int) -> str:
        return os.pread(self._status, _READ_BYTES, start).decode(errors="replace").strip()

    def stack(self) -> str:
        """Where it is now. It answers even from inside a C function."""
        start = os.fstat(self._status).st_size
        self._process.send_signal(signal.SIGUSR1)
        deadline, text = time.monotonic() + _STACK_SECONDS, ""
        while time.monotonic() < deadline and not text.endswith("in <module>"):
            time.sleep(0.02)
            text = self._printed(start)
        os.ftruncate(self._status, STATUS_BYTES)
        os.lseek(self._status, STATUS_BYTES, os.SEEK_SET)
        return text

    def cause_of_death(self) -> tuple[str, str]:
        """How it ended, and its last stack if it left one."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_STACK_SECONDS)
        self.kill()
        code = self._process.wait()
        if code >= 0:
            return f"exited with code {code}", ""
        name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
        hint = ", as happens when memory runs out," if -code == signal.SIGKILL else ""
        return f"was killed by {name}{hint}", self._printed(STATUS_BYTES)
