import os
import subprocess
import sys

import pytest


def after_import(statement, **variables):
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, "-P", "-c", f"import os, sys, sampan; {statement}"]
    return subprocess.run(
        command, env=inherited | variables, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize(("chosen", "spins"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
def test_idle_threads_spin_briefly_unless_the_user_chooses(chosen, spins):
    result = after_import("print(os.getenv('GOMP_SPINCOUNT'))", OMP_DISPLAY_ENV="verbose", **chosen)
    assert f"GOMP_SPINCOUNT = '{spins}'" in result.stderr
    assert result.stdout.strip() == str(chosen.get("GOMP_SPINCOUNT"))


def test_importing_loads_no_optional_library():
    loaded = set(after_import("print(*sys.modules)").stdout.split())
    assert "numpy" in loaded
    assert loaded.isdisjoint({"PIL", "pooch", "tqdm", "sampan.vision"})
