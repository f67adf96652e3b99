"""Loads the engine with OpenMP threads that soon sleep when idle. It must be imported first.

By default they spin for milliseconds. That gains nothing on idle cores, and makes small steps
about 30 times slower when another process wants the same cores.
"""

import importlib
import os

_is_chosen = "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
if not _is_chosen:
    os.environ["GOMP_SPINCOUNT"] = "1000"
try:
    importlib.import_module("sampan._engine")
finally:
    # Our copy of OpenMP has read it. Other libraries and child processes keep their defaults.
    if not _is_chosen:
        del os.environ["GOMP_SPINCOUNT"]
