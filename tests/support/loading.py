"""What the loader's tests share."""

import os
import subprocess
import sys
import textwrap
import time

import psutil

from sampan.io import Dataset, IterableDataset

# Only a guard against hangs.
PATIENCE = 120


class Computed(Dataset):
    def __init__(self, size, function):
        self.size, self.function = size, function

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.function(index)


class Stream(IterableDataset):
    def __init__(self, function):
        self.function = function

    def __iter__(self):
        return iter(self.function())


def values(loader):
    return [batch.tolist() for batch in loader]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def open_files():
    return len(os.listdir("/proc/self/fd"))


def start_script(folder, source, *arguments, prefix=()):
    """Run `source`, which has no `__main__` guard, as a script in a process group of its own."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    return subprocess.Popen(
        [*prefix, sys.executable, "-u", script, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def run_script(folder, source, *arguments, prefix=()):
    process = start_script(folder, source, *arguments, prefix=prefix)
    printed, errors = process.communicate(timeout=PATIENCE * 5)
    assert (process.returncode, errors) == (0, ""), errors
    return printed
