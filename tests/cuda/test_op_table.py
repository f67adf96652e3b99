"""The op table on the GPU. A real one gets all of it; the stand-in's quick part is float32."""

import copy
import importlib.util

import pytest

import gpus
import sampan
from op_table_rows import SIZES

pytestmark = pytest.mark.usefixtures("gpu")


def load(name):
    """A copy of a module in tests/ops, whose tests can take other marks."""
    spec = importlib.util.spec_from_file_location(name, gpus.ROOT / "tests/ops" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


table = load("test_table")
for module in table, load("test_extremes"):
    for name, test in vars(module).items():
        if name.startswith("test_"):
            globals()[name] = pytest.mark.slow(test) if gpus.stand_in_folder() else test


def in_float32(row):
    row = copy.copy(row)
    row.dtypes = ("float32",)
    return row


@table.rows()
def test_float32_values_match_the_reference(row):
    table.test_values_match_the_reference_in_every_type_and_size(in_float32(row))


@table.rows(table.has_gradients)
def test_float32_gradients_match_the_cpu_in_float64(row):
    def on_gpu(array, dtype):
        return sampan.to_tensor(array, dtype, place="gpu")

    sampan.set_device("cpu")
    for size in SIZES:
        table.check_gradients_agree(row, row.draw(size, "float32"), "float32", size, on_gpu)
