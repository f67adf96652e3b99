"""A mistake in an argument of any public op gives a result or a fitting error, and soon.

To try some ops alone: `python tests/support/spoilt_calls.py 1 'conv.d|flip'`.
"""

import os
import re
import subprocess
import sys

import pytest

import sampan
import spoilt_calls
from sampan.nn import functional as F
from valid_calls import public_ops, valid_calls


def test_every_public_op_has_a_valid_call_to_spoil():
    ops = public_ops()
    assert len(ops) > 600
    missing = sorted(function.__qualname__ for function in ops - valid_calls().keys())
    assert missing == [], "add a row to the op table, or a call to tests/support/valid_calls.py"


@pytest.mark.parametrize("share", [0.1, pytest.param(1, marks=pytest.mark.slow)])
def test_spoilt_calls_neither_crash_nor_hang_nor_pass_unnoticed(share):
    command = [sys.executable, spoilt_calls.__file__, str(share)]
    # The program forks, which a GPU's driver does not allow.
    environment = os.environ | {"SAMPAN_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    *complaints, count = run.stdout.splitlines()
    assert complaints == []
    assert int(re.fullmatch(r"made (\d+) calls", count)[1]) > 40_000 * share


def test_an_integer_operand_beyond_int64_is_refused():
    with pytest.raises(ValueError, match="fit in int64"):
        sampan.ones([1]) * 2**63


def test_counts_whose_sum_wraps_around_are_refused():
    with pytest.raises(MemoryError, match="repeat_interleave"):
        sampan.ones([4]).repeat_interleave(sampan.full([4], 2**62, "int64"))


@pytest.mark.parametrize("op", ["max_pool1d", "avg_pool1d", "max_pool3d", "avg_pool3d"])
def test_a_pools_error_names_it_and_its_own_input(op):
    shape = [1, 1] + [2] * int(op[-2])
    with pytest.raises(ValueError, match=rf"^{op}: .*{re.escape(str(shape))}"):
        getattr(F, op)(sampan.ones(shape), 3)


def test_a_tensor_of_very_many_empty_rows_prints_briefly():
    assert str(sampan.zeros([2**20, 0])).count("[]") == 6


def test_a_label_that_numpy_made_from_nan_is_not_taken_for_class_zero():
    with pytest.raises(ValueError, match="out of range"):
        F.multi_margin_loss(sampan.ones([1, 2]), sampan.to_tensor([-(2**63)]))
