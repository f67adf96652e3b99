"""Measure one row in one set-up, in the toolkit's own interpreter, and print the result as JSON.

Usage: worker.py ROW SETUP
"""

import dataclasses
import importlib
import json
import sys

from common import Measurement
from rows import ROWS, Epoch, EpochData, Inference, Photos, PythonSamples, SmallAdd, Step


def main(row_name: str, setup_name: str) -> None:
    row = ROWS[row_name]
    (setup,) = (setup for setup in row.setups if setup.name == setup_name)
    toolkit = importlib.import_module(setup.toolkit)
    if setup.toolkit == "torch":
        programs = importlib.import_module("torch_programs").Programs(setup)
    else:
        programs = importlib.import_module("paddle_programs").Programs(toolkit, setup)

    program = {
        Step: programs.step,
        Inference: programs.inference,
        Epoch: programs.epoch,
        EpochData: programs.epoch_data,
        Photos: programs.photos,
        PythonSamples: programs.python_samples,
        SmallAdd: programs.small_add,
    }
    measurement: Measurement = program[type(row.work)](row.work)
    if setup.toolkit == "sampan" and setup.driver != "loop":
        measurement.counters = toolkit.runtime.counters()
    print(json.dumps({"version": toolkit.__version__, **dataclasses.asdict(measurement)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
