"""Workers as whole programs meet them: scripts, notebooks, signals and small /dev/shm."""

import os
import signal
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from loading import PATIENCE, is_running, run_script, start_script, wait_until


def test_a_script_without_a_guard_runs_once_and_its_modules_go_as_they_are_now(tmp_path):
    (tmp_path / "settings.py").write_text("import data\nSCALE = 1\n")
    (tmp_path / "data.py").write_text(
        "import settings, sampan\n"
        "class Data:\n"
        "    offset = 0\n"
        "    def __len__(self): return 2\n"
        "    def __getitem__(self, i): return sampan.to_tensor(i * settings.SCALE + self.offset)\n"
    )
    source = """
        import sampan, settings, data
        print("once")
        settings.SCALE, data.Data.offset = 10, 0.5
        sampan.set_default_dtype("float64")
        loader = sampan.io.DataLoader(data.Data(), num_workers=2)
        print([(batch.item(), batch.dtype.name) for batch in loader])
    """
    assert run_script(tmp_path, source) == "once\n[(0.5, 'float64'), (10.5, 'float64')]\n"


def test_a_module_that_cannot_be_copied_is_imported_with_a_warning(tmp_path):
    (tmp_path / "data.py").write_text(
        "import sqlite3\n"
        "DATABASE = sqlite3.connect(':memory:')\n"
        "class Data:\n"
        "    def __len__(self): return 2\n"
        "    def __getitem__(self, i): return DATABASE.execute('select ?', [i]).fetchone()[0]\n"
    )
    source = """
        import sampan, data
        print([batch.item() for batch in sampan.io.DataLoader(data.Data(), num_workers=1)])
    """
    printed, errors = start_script(tmp_path, source).communicate(timeout=PATIENCE)
    assert printed == "[0, 1]\n"
    assert "the workers import them" in errors


def test_cells_of_a_notebook_reach_workers_and_so_do_their_edits(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    define = """
class Data(sampan.io.Dataset):
    def __init__(self, transform): self.transform = transform
    def __len__(self): return 3
    def __getitem__(self, index): return self.transform(index + {}), os.getpid()
"""
    make = "loader = sampan.io.DataLoader(Data(lambda x: helper(x)), num_workers=2)\n"
    show = "[value.item() for value, pid in loader if pid.item() != os.getpid()]"
    cells = [
        "import os, sampan\ndef helper(x): return x * 2",
        define.format(0),
        make + show,
        define.format(10),
        make + show,
        "def helper(x): return -x",
        show,
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=PATIENCE, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output["data"]["text/plain"] for cell in notebook.cells for output in cell.outputs]
    assert shown == ["[0, 2, 4]", "[20, 22, 24]", "[-10, -11, -12]"]


STALLING = """
    import ctypes, os, sampan
    class Data:
        def __len__(self): return 8
        def __getitem__(self, index):
            while index >= 2:
                ctypes.PyDLL(None).sleep(1000)
            return os.getpid()
    for batch in sampan.io.DataLoader(Data(), num_workers=2):
        print(batch.item())
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_program_leaves_no_worker_even_a_stuck_one(sent, tmp_path):
    process = start_script(tmp_path, STALLING)
    workers = [int(process.stdout.readline()) for _ in range(2)]
    os.killpg(process.pid, sent)
    errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == -sent
    assert errors.count("Traceback") == errors.count("KeyboardInterrupt") == (sent == signal.SIGINT)
    wait_until(lambda: not any(map(is_running, workers)))


def test_an_interrupt_leaves_nothing_open_and_the_loader_works_again(tmp_path):
    source = """
        import os, signal, time, psutil, sampan
        class Data:
            interrupts = True
            def __len__(self): return 4
            def __getitem__(self, index):
                if self.interrupts and index == 2:
                    time.sleep(1)
                    os.killpg(os.getpgid(os.getppid()), signal.SIGINT)
                    time.sleep(1000)
                return index
        me, loader = psutil.Process(), sampan.io.DataLoader(Data(), num_workers=2)
        files = me.num_fds()
        try:
            for batch in loader:
                pass
        except KeyboardInterrupt:
            shared = [m.path for m in me.memory_maps() if "memfd" in m.path]
            print(me.children(), me.num_fds() - files, shared)
        Data.interrupts = False
        print([batch.item() for batch in loader])
    """
    assert run_script(tmp_path, source) == "[] 0 []\n[0, 1, 2, 3]\n"


def test_a_forked_child_leaves_the_parents_workers_alone(tmp_path):
    source = """
        import os, sys, sampan
        epoch = iter(sampan.io.DataLoader(range(9), num_workers=1))
        next(epoch)
        if os.fork() == 0:
            sys.exit()
        os.wait()
        print(sum(1 for _ in epoch))
    """
    assert run_script(tmp_path, source) == "8\n"


def test_batches_larger_than_dev_shm_arrive_and_a_kill_leaves_nothing_there(tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64m tmpfs /dev/shm"
    if subprocess.run(["sh", "-c", '"$@"', "-", *private, mount], capture_output=True).returncode:
        pytest.skip("this system allows no private mount namespace, so /dev/shm cannot be shrunk")
    source = """
        import os, shutil, signal, numpy as np, sampan
        class Data:
            def __len__(self): return 30
            def __getitem__(self, index): return np.full(15_000_000, index, np.uint8)
        print(shutil.disk_usage("/dev/shm").total >> 20)
        loader = sampan.io.DataLoader(Data(), batch_size=10, num_workers=2)
        for number, batch in enumerate(loader):
            rows = batch.numpy()
            expected = list(range(number * 10, number * 10 + 10))
            print(rows.min(1).tolist() == rows.max(1).tolist() == expected)
        epoch = iter(loader)
        next(epoch)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    shell = f'{mount} && "$@"; echo $?; ls -A /dev/shm; df --output=used /dev/shm | tail -n 1'
    process = start_script(tmp_path, source, prefix=[*private, shell, "-"])
    printed = process.communicate(timeout=PATIENCE)[0]
    assert printed.split() == ["64", "True", "True", "True", "137", "0"]


@pytest.mark.slow
def test_two_hundred_starts_finish_after_threaded_work(tmp_path):
    source = """
        import numpy as np, psutil, sampan
        from sampan.vision.transforms import Resize, rotate
        def work(index):
            image = rotate(Resize(128)(np.ones((256, 256, 3), np.uint8)), 30)
            return (sampan.ones([256, 256]) @ sampan.ones([256, 256]))[0, 0].item() + image.max()
        class Data:
            def __len__(self): return 2
            def __getitem__(self, index): return work(index)
        finished, files = 0, psutil.Process().num_fds()
        for _ in range(200):
            expected = work(0)
            loader = sampan.io.DataLoader(Data(), num_workers=2, timeout=120)
            finished += [batch.item() for batch in loader] == [expected] * 2
        del loader
        print(finished, psutil.Process().children(), psutil.Process().num_fds() - files)
    """
    assert run_script(tmp_path, source) == "200 [] 0\n"


@pytest.mark.parametrize("num_workers", [0, 2])
def test_memory_is_flat_over_twenty_epochs(num_workers, tmp_path):
    source = """
        import sys, numpy as np, psutil, sampan
        class Data:
            def __init__(self): self.rows = np.ones((200, 10_000), np.float32)
            def __len__(self): return len(self.rows)
            def __getitem__(self, index):
                self.rows[index] += 1
                return self.rows[index] * 2, index, str(index)
        me = psutil.Process()
        workers = int(sys.argv[1])
        loader = sampan.io.DataLoader(Data(), batch_size=10, shuffle=True, num_workers=workers)
        for epoch in range(23):
            for batch in loader:
                pass
            if epoch in (2, 22):
                family = [me, *me.children()]
                print(sum(p.memory_info().rss for p in family), sum(p.num_fds() for p in family))
    """
    before, files_before, after, files = map(int, run_script(tmp_path, source, num_workers).split())
    assert after - before < 4 << 20
    assert files == files_before


@pytest.mark.slow
def test_workers_do_not_grow_through_an_epoch_of_a_million_paths(tmp_path):
    source = """
        import numpy as np, psutil, sampan
        from sampan.datasets.image_datasets import FileImages
        paths = [f"photos/class_{index % 1000}/image_{index:07}.jpg" for index in range(10**6)]
        dataset = FileImages(paths, np.arange(10**6), loader=lambda path: int(path[-11:-4]))
        loader = sampan.io.DataLoader(dataset, batch_size=1000, shuffle=True, num_workers=2)
        sizes = []
        for step, (numbers, labels) in enumerate(loader):
            assert numbers.tolist() == labels.tolist()
            if step in (1, 999):
                sizes.append([p.memory_full_info().uss for p in psutil.Process().children()])
        print(*np.subtract(sizes[1], sizes[0]))
    """
    growth = list(map(int, run_script(tmp_path, source).split()))
    assert len(growth) == 2
    assert max(growth) < 20e6
