"""Python threads, forks and the engine's own threads. What could hang runs in its own process."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import sampan
from sampan import runtime


def on_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_another_thread_can_use_a_tensor_that_is_only_recorded():
    with sampan.step():
        x = sampan.ones([1]) + 1
        y = x * 10
        assert on_another_thread(lambda: x.add_(1).item()) == 3
        z = x * 10
    assert (y.item(), z.item()) == (20, 30)
    assert runtime.counters()["flushes"]["outside_use"] == 1


def test_a_step_records_only_its_own_thread():
    with sampan.step():
        assert on_another_thread(lambda: sampan.ones([3]).sum().item()) == 3
    assert runtime.counters()["plan_misses"] == 0


def test_a_step_that_is_closed_on_another_thread_ends_on_its_own():
    def inside_a_step():
        with sampan.step():
            yield sampan.ones([1]) + 1

    generator = inside_a_step()
    x = next(generator)
    with pytest.raises(RuntimeError, match="their own thread"):
        on_another_thread(next, generator)
    assert x.item() == 2
    assert (x + 1).item() == 3
    assert runtime.counters()["plan_misses"] == 1


def test_threads_share_tensors_and_lose_no_gradient(run_script):
    script = """
        import contextlib, sys
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-5)
        weight = sampan.ones([200, 200])
        weight.stop_gradient = False
        latest = [sampan.ones([200, 200]) for _ in range(4)]

        def work(index):
            for _ in range(50):
                with (sampan.step if index % 2 else contextlib.nullcontext)():
                    latest[index] = latest[index - 1] @ weight.detach() / 200
                    (weight * latest[index - 2]).sum().backward()
                    assert latest[index - 3][0, 0].item() == 1
                runtime.clear_caches()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
        print(weight.grad.min().item(), weight.grad.max().item())
    """
    assert run_script(script) == "200.0 200.0"


def test_backward_through_one_history_on_several_threads_raises_or_adds(run_script):
    script = """
        from concurrent.futures import ThreadPoolExecutor

        weight = sampan.ones([200, 200])
        weight.stop_gradient = False
        with ThreadPoolExecutor(3) as pool:
            roots = ((weight @ weight).sum() for _ in range(100))
            passes = [pool.submit(root.backward) for root in roots for _ in range(3)]
        errors = [str(each.exception()) for each in passes if each.exception()]
        assert all("retain_graph" in error for error in errors)
        print(weight.grad.mean().item() / 400 + len(errors))
    """
    assert run_script(script) == "300.0"


@pytest.mark.parametrize("planned", [False, True])
def test_python_threads_run_while_the_engine_works(planned):
    x = sampan.ones([500, 500])
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    other.start()
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL away, so only the engine can hand it over.
    sys.setswitchinterval(1000)
    try:
        may_run.set()
        for _ in range(2000):
            with runtime.force_eager(not planned), sampan.step():
                product = x @ x
            if has_run.is_set():
                break
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert product[0, 0].item() == 500


BUSY_DAEMONS = """
        import contextlib, os, sys, threading

        x = sampan.ones([200, 200])
        started = threading.Barrier(4)

        def work(scope):
            started.wait()
            while True:
                with scope():
                    y = (x @ x + 1).sum()

        for scope in (sampan.step, runtime.atomic_step, contextlib.nullcontext):
            threading.Thread(target=work, args=[scope], daemon=True).start()
        started.wait()
        for _ in range(20):
            x @ x
"""


def test_the_interpreter_exits_while_daemon_threads_work(run_script):
    script = """
        class UsesTheEngineLast:
            def __del__(self, x=x, write=os.write, matmul=sampan._engine.matmul):
                matmul(x, x)
                write(1, b"done")

        sys.last_object = UsesTheEngineLast()
    """
    assert run_script(BUSY_DAEMONS + script) == "done"


def test_a_forked_child_can_use_the_engine_whatever_other_threads_did(run_script):
    script = """
        for _ in range(5):
            if (child := os.fork()) == 0:
                with sampan.step():
                    total = (x @ x).mean()
                os._exit(0 if total.item() == 200 and runtime.get_num_threads() == 1 else 1)
            print(os.waitpid(child, 0)[1], runtime.get_num_threads())
    """
    assert run_script(BUSY_DAEMONS + script, SAMPAN_NUM_THREADS="2").split() == ["0", "2"] * 5


def test_the_environment_sets_the_number_of_threads(run_script):
    script = "print(runtime.get_num_threads(), sampan.ones([300, 300]).sum().item())"
    assert run_script(script, SAMPAN_NUM_THREADS="3", OMP_NUM_THREADS="5") == "3 90000.0"


def test_a_step_runs_after_the_number_of_threads_changes():
    x, original = sampan.ones([300, 300]), runtime.get_num_threads()
    try:
        for count in (1, 3, 2):
            runtime.set_num_threads(count)
            with sampan.step():
                total = (x.T * 2 + x @ x).mean()
            assert (total.item(), runtime.get_num_threads()) == (302, count)
        with pytest.raises(ValueError, match="number of threads"):
            runtime.set_num_threads(0)
    finally:
        runtime.set_num_threads(original)
