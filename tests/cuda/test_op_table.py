"""The op table on the GPU. A real one gets all of it; the stand-in's quick part is a sample."""

import copy
import importlib.util

import pytest

import gpus
import sampan
from op_table import ROWS
from op_table_rows import SIZES

pytestmark = pytest.mark.usefixtures("gpu")


def load(name):
    """A copy of a module in tests/ops, whose tests can take other marks."""
    spec = importlib.util.spec_from_file_location(name, gpus.ROOT / "tests/ops" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def thorough(test):
    return pytest.mark.slow(test) if gpus.stand_in_folder() else test


table = load("test_table")
for module in table, load("test_extremes"):
    globals().update({k: thorough(v) for k, v in vars(module).items() if k.startswith("test_")})


def check_replays(row):
    # Each check runs a plan twice, and the third run is the first that a graph may serve.
    for _ in range(2):
        table.test_planned_values_and_gradients_are_the_eager_ones(row)


@thorough
@table.rows()
def test_replayed_values_and_gradients_are_the_eager_ones(row):
    check_replays(row)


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


@pytest.mark.parametrize("row", ROWS[::4], ids=str)
def test_replayed_float32_rows_are_the_eager_ones(row):
    check_replays(in_float32(row))


@pytest.mark.parametrize("index", range(len(ROWS)), ids=lambda index: str(ROWS[index]))
def test_one_other_type_and_layout_match_the_reference(index):
    row = ROWS[index]
    dtype = row.dtypes[index % len(row.dtypes)]
    name, lay_out = list(table.LAYOUTS.items())[index // 3 % len(table.LAYOUTS)]
    table.check_values(row, row.draw("small", dtype), dtype, f"{name} {dtype}", lay_out)
