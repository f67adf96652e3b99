"""NVIDIA's compiler accepts the kernels that the stand-in has been given.

This file comes last in its folder, so that those are the kernels of all the tests in it.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpus
import sampan
from op_table import ROWS
from sampan.device.discovery import wheel_folders

ZOO = """
import json, sys
import gpus, sampan
from sampan.vision import models

driver = gpus.StandIn()
driver.rehearse()
sampan.set_device("gpu")
for name, shape, amp in json.loads(sys.argv[1]):
    network = getattr(models, name)()
    model = sampan.Model(network)
    optimizer = sampan.optimizer.Momentum(0.1, parameters=network.parameters(), weight_decay=1e-4)
    model.prepare(optimizer, sampan.nn.CrossEntropyLoss(), amp_configs=amp)
    images, labels = sampan.zeros(shape), sampan.zeros([shape[0], 1], "int64")
    for step in model.train_batch, model.train_batch, model.eval_batch:
        step([images], [labels])
print(json.dumps(driver.programs()))
"""
# The other networks differ from these only in depth and width.
LARGE = [
    "resnet50",
    "se_resnext50_32x4d",
    "vgg11",
    "mobilenet_v1",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "mobilenet_v3_large",
]
NETWORKS = {"LeNet": (64, 1, 28, 28), "resnet18": (64, 3, 32, 32)} | dict.fromkeys(
    LARGE, (8, 3, 224, 224)
)
PRECISIONS = [None, {"level": "O1", "dtype": "float16"}, {"level": "O2", "dtype": "bfloat16"}]


def assert_compile(programs, may_spill=True):
    (library,) = (file for each in wheel_folders() for file in Path(each).glob("libnvrtc.so.13"))
    # NVRTC has no run path that would lead it to its built-ins.
    ctypes.CDLL(next(library.parent.glob("libnvrtc-builtins.so.13*")))
    nvrtc = ctypes.CDLL(library)

    def problem(options, source, architecture):
        options = re.sub(r"sm_\d+", architecture, options).split()
        code, log = gpus.compile_kernel(nvrtc, source, [*options, "--ptxas-options=-v"])
        if code is None or (not may_spill and re.search(r"[1-9]\d* bytes spill", log)):
            return f"{architecture}: {log}\n{source}"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(problem, *each, sm) for each in programs for sm in ("sm_80", "sm_90")]
    assert jobs
    if problems := [job.result() for job in jobs if job.result()]:
        pytest.fail(f"{len(problems)} of {len(jobs)} fail:\n" + "\n".join(problems[:20]))


@pytest.fixture
def programs(stand_in):
    """The engine's. Those of the op table in float32 are among them, whichever tests have run."""
    for row in ROWS:
        for result in row.call(row.tensors(row.draw("small", "float32"), "float32")):
            if not result.stop_gradient:
                result.backward(retain_graph=True)
    sampan.device.synchronize()
    return [each for each in stand_in.programs() if "SAMPAN_KERNEL(sampan_" in each[1]]


def test_one_kernel_of_each_template_compiles(programs):
    by_name = {re.search(r"SAMPAN_KERNEL\((\w+)", each[1])[1]: each for each in programs}
    assert_compile(by_name.values())


@pytest.mark.slow
def test_every_kernel_compiles(programs):
    assert_compile(programs)


@pytest.mark.slow
def test_every_kernel_of_the_zoo_compiles_without_spilling_registers(stand_in):
    cases = [(name, shape, amp) for name, shape in NETWORKS.items() for amp in PRECISIONS]
    process = subprocess.run(
        [sys.executable, "-c", ZOO, json.dumps(cases)],
        cwd=gpus.ROOT / "tests/support",
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert_compile(json.loads(process.stdout), may_spill=False)
