"""Valid calls with one argument spoilt. As a program, it makes them and prints what went wrong."""

import contextlib
import inspect
import math
import multiprocessing
import random
import re
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import sampan
from valid_calls import Stored, restored, valid_calls

HUGE = (2**31, 2**62, 2**63 - 1, -(2**63), 2**70)
AXIS = re.compile(r"(.*_)?(axis|axes|dim|dims)\d?|perm|source|destination")
INDEX = re.compile(r"index|indices|(gt_)?labels?|pivots|parents")
# These take an axis of their result, which has more.
ADDS_AXES = re.compile(r"unsqueeze_?|stack|diag_embed")
LABELS_ARE_NOT_CLASSES = re.compile(r"npair_loss|.*_embedding_loss")
# Many rounds rightly take long.
LEFT_ALONE = ("name", "cls", "kwargs", "memo", "niter")
# What Python says when our code trips.
STUMBLE = re.compile(
    r"values to unpack|(list|tuple|range object|assignment|pop) index out|zip\(\)|math domain"
    r"|cannot convert float|empty sequence|iterable argument is empty|from empty|not in list"
    r"|range\(\) arg|negative shift"
)
DOCUMENTED = re.compile(r"FileNotFoundError|RuntimeError\(.backward: the tensor depends on nothing")
SECONDS_FOR_A_CALL = 2
MOST_ELEMENTS_READ = 2**16


@dataclass
class Mistake:
    value: object
    must_raise: bool = False
    note: str = ""
    # Python's own complaint will do where, say, None stands for a tensor.
    is_foreign: bool = False


FOREIGN = [Mistake(None, is_foreign=True), Mistake("wrong", is_foreign=True)]


def bad_tensors(name, tensor):
    values = tensor.values
    is_index = values.dtype.kind == "i" and bool(INDEX.fullmatch(name))
    shape = list(values.shape)
    shapes = [[], [1, *shape], [*shape, 2], shape[1:], shape[:1], [0]]
    for axis, size in enumerate(shape):
        shapes += [[*shape[:axis], other, *shape[axis + 1 :]] for other in (0, 1, size + 1)]
    for other in dict.fromkeys(map(tuple, shapes)):
        yield Mistake(replace(tensor, values=np.resize(values, other)))
    for dtype in "bool", "uint8", "int64", "bfloat16", "float64":
        yield Mistake(replace(tensor, dtype=dtype), is_index and "float" in dtype)
    is_whole = values.dtype.kind != "f"
    for odd in (-1, 1000, -1000, *HUGE[:-1]) if is_whole else (math.nan, math.inf, -1e30, 0):
        changed = values.astype("int64" if is_whole else "float64")
        changed.flat[:1] = changed.flat[-1:] = odd
        is_outside = is_index and odd != -1
        dtype = "int64" if values.dtype.kind == "i" else tensor.dtype
        yield Mistake(
            replace(tensor, values=changed, dtype=dtype), is_outside, f"with {odd} at its ends"
        )
    yield from (Mistake(2**70, is_foreign=True), *FOREIGN)


def bad_integers(name, rank):
    is_axis = bool(AXIS.fullmatch(name))
    yield from map(Mistake, (0, 1, -1, -2))
    for number in rank, -rank - 1, 64, *HUGE, 1.5, math.nan:
        yield Mistake(number, is_axis)
    yield from FOREIGN


def bad_sequences(name, items, rank):
    kind = type(items)
    yield from map(Mistake, (kind(), items[1:], items + items[:1], items * 9))
    for at in sorted({0, len(items) - 1}) if items else ():
        for each in bad_values(name, items[at], "", rank):
            yield replace(each, value=kind([*items[:at], each.value, *items[at + 1 :]]))
    yield from FOREIGN


def bad_values(name, value, annotation, rank):
    """The annotation shows what else the argument could have been."""
    if isinstance(value, Stored):
        yield from bad_tensors(name, value)
    elif isinstance(value, bool):
        yield Mistake(not value)
    elif "DType" in annotation:
        yield from map(Mistake, ("bool", "uint8", "int64", "float16", None))
        yield from (Mistake("wrong", True), Mistake(3, True))
    elif isinstance(value, str):
        yield from (Mistake("wrong", True), Mistake(None, is_foreign=True))
    elif type(value) in (list, tuple):
        yield from bad_sequences(name, value, rank)
    elif isinstance(value, slice):
        for each in bad_integers(name, rank):
            yield replace(each, value=slice(each.value, value.stop, each.value))
    else:
        if isinstance(value, int) or re.search(r"int|Integers", annotation):
            yield from bad_integers(name, rank)
        elif isinstance(value, float) or re.search(r"float|Operand", annotation):
            yield from map(Mistake, (0, -1.0, 1e300, math.inf, math.nan, *HUGE[::2]))
            yield from FOREIGN
        if re.search(r"Sequence|Integers", annotation):
            yield from map(Mistake, ([], [1], [0, 0], [-1, 2], [2**62, 2**62], [1] * 9))
        if value is None and "Tensor" in annotation:
            for shape in [], [0], [9], [9, 9]:
                yield Mistake(Stored(np.ones(shape), "float32"))


@dataclass
class Call:
    function: Callable
    arguments: dict
    mistake: Mistake

    def __str__(self):
        defaults = inspect.signature(self.function).parameters
        listed = [
            f"{name}={value!r:.100}".replace("\n", "")
            for name, value in self.arguments.items()
            if value is not defaults[name].default
        ]
        return f"{self.function.__name__}({', '.join(listed)}) with {self.mistake.note}"

    def make(self):
        bound = inspect.signature(self.function).bind_partial()
        for name, value in self.arguments.items():
            bound.arguments[name] = restored(value)
        results = self.function(*bound.args, **bound.kwargs)
        for result in results if isinstance(results, list | tuple) else [results]:
            # A view may rightly be huge.
            if isinstance(result, sampan.Tensor) and result.size <= MOST_ELEMENTS_READ:
                if not result.stop_gradient:
                    result.backward(retain_graph=True)
                result.numpy()

    def error_in(self, scope):
        sampan.seed(0)
        try:
            with scope():
                self.make()
        except Exception as error:
            return error
        return None

    def complaint(self):
        eager, planned = self.error_in(contextlib.nullcontext), self.error_in(sampan.step)
        for error in eager, planned:
            if error and not self._may_raise(error):
                place = traceback.extract_tb(error.__traceback__)[-1]
                return f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"
        # A plan may need less memory, or more.
        if bool(eager) != bool(planned) and not isinstance(eager or planned, MemoryError):
            return f"{eager or planned!r} only {'eagerly' if eager else 'in a step'}"
        return "gave a result" if self.mistake.must_raise and not eager else None

    def _may_raise(self, error):
        if isinstance(error, MemoryError):
            # Python's own has no words. With more memory it would have spent long on a list.
            return bool(str(error))
        if isinstance(error, ValueError | TypeError | IndexError):
            return self.mistake.is_foreign or not STUMBLE.search(str(error))
        if isinstance(error, AttributeError):
            return self.mistake.is_foreign
        return bool(DOCUMENTED.match(repr(error)))


def _tensors_in(value):
    if type(value) in (list, tuple):
        return [tensor for each in value for tensor in _tensors_in(each)]
    return [value] if isinstance(value, Stored) else []


def _with_each_tensor(change, value):
    if type(value) in (list, tuple):
        return type(value)(_with_each_tensor(change, each) for each in value)
    return change(value) if isinstance(value, Stored) else value


def _shared_mistakes(tensors):
    """Changes to all the tensors alike, which get past the checks that they fit each other."""

    def reshaped(shape_for):
        return lambda x: replace(x, values=np.resize(x.values, shape_for(x.values.shape)))

    yield reshaped(lambda shape: ())
    yield reshaped(lambda shape: shape[1:])
    yield reshaped(lambda shape: shape[:-1])
    yield reshaped(lambda shape: (1, *shape))
    yield reshaped(lambda shape: (1,) * (8 - len(shape)) + shape)
    for size in sorted({size for tensor in tensors for size in tensor.values.shape}):
        yield reshaped(lambda shape, size=size: [each * (each != size) for each in shape])
    for dtype in "bool", "uint8", "int64", "float16":
        yield lambda x, dtype=dtype: replace(x, dtype=dtype) if "float" in x.dtype else x


def spoilt_calls(function, arguments):
    tensors = _tensors_in([*arguments.values()])
    rank = max([1, *(tensor.values.ndim for tensor in tensors)])
    rank += 2 * bool(ADDS_AXES.match(function.__name__))
    for change in _shared_mistakes(tensors) if len(tensors) > 1 else ():
        changed = {name: _with_each_tensor(change, value) for name, value in arguments.items()}
        yield Call(function, changed, Mistake(None, note="every tensor spoilt"))
    for name, parameter in inspect.signature(function).parameters.items():
        if name in LEFT_ALONE:
            continue
        takes_any = (name == "index" and arguments.get("mode") in ("wrap", "clip")) or (
            name.startswith("label") and LABELS_ARE_NOT_CLASSES.match(function.__name__)
        )
        for mistake in bad_values(name, arguments[name], str(parameter.annotation), rank):
            if type(mistake.value) is tuple or parameter.kind is not parameter.VAR_POSITIONAL:
                must_raise = mistake.must_raise and not takes_any
                note = f"a spoilt {name} {mistake.note}".strip()
                noted = replace(mistake, must_raise=must_raise, note=note)
                yield Call(function, arguments | {name: mistake.value}, noted)


def _make_calls(calls, position):
    sampan.runtime.set_memory_limit(2**26)
    resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33))
    for at in range(position.value, len(calls)):
        position.value, call = at, calls[at]
        # The signal ends the process. It counts CPU time, so a busy machine does not matter.
        signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_CALL)
        if complaint := call.complaint():
            print(f"{call}: {complaint}", flush=True)


def main(share, names=".*"):
    """Make a share of the calls of each op, in processes that a crash or a hang may end."""
    generator = random.Random(0)
    calls = []
    for function, kinds in valid_calls().items():
        if re.fullmatch(names, function.__name__):
            spoilt = [call for arguments in kinds for call in spoilt_calls(function, arguments)]
            calls += generator.sample(spoilt, math.ceil(float(share) * len(spoilt)))
    position = multiprocessing.RawValue("q", 0)
    while position.value < len(calls):
        child = multiprocessing.get_context("fork").Process(
            None, _make_calls, None, (calls, position)
        )
        child.start()
        child.join()
        if child.exitcode:
            end = "hung" if child.exitcode == -signal.SIGPROF else f"ended with {child.exitcode}"
            print(f"{calls[position.value]}: {end}", flush=True)
        position.value += 1
    print(f"made {len(calls)} calls")


if __name__ == "__main__":
    main(*sys.argv[1:])
