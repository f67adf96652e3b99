"""Finding the parameters that the entries of one of Paddle's optimizer states belong to.

Paddle calls an entry `<parameter name>_<slot>_<number>`. Parameter names count the layers that
the process has made, so they differ between two builds of one network.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sampan.tensor.tensor import Tensor

# `Model.load` of Paddle hands on the file's table of names, too.
_OTHER_KEYS = ("LR_Scheduler", "StructuredToParameterName@@")


def _ranked(names: Iterable[str]) -> list[Any]:
    """Replace each layer's number by its rank among the layers of its kind."""
    parts = [re.fullmatch(r"(.+)_(\d+)(\.[wb]_\d+)", name) or name for name in names]
    numbers = defaultdict(set)
    for part in parts:
        if not isinstance(part, str):
            numbers[part[1]].add(int(part[2]))
    ranks = {
        (kind, n): rank for kind, each in numbers.items() for rank, n in enumerate(sorted(each))
    }
    return [
        part if isinstance(part, str) else (part[1], ranks[part[1], int(part[2])], part[3])
        for part in parts
    ]


def _positions_by_rank(names: list[str], parameters: Sequence[Tensor]) -> dict[str, int]:
    theirs = _ranked(names)
    trainable = [i for i, parameter in enumerate(parameters) if not parameter.stop_gradient]
    for chosen in range(len(parameters)), trainable:
        ranks = _ranked(getattr(parameters[i], "name", "") for i in chosen)
        ours = dict(zip(ranks, chosen, strict=True))
        if len(chosen) == len(names) and ours.keys() == set(theirs):
            return {name: ours[rank] for name, rank in zip(names, theirs, strict=True)}
    raise ValueError(
        f"the state's {len(names)} parameters ({', '.join(names[:3])}, ...) cannot be matched with "
        f"the optimizer's {len(trainable)} trainable ones by name alone; Model.load can, since it "
        "reads the names in the .pdparams file too"
    )


def slots_by_position(
    state: Mapping[str, Any],
    slots: Sequence[str],
    parameters: Sequence[Tensor],
    named: Mapping[str, Tensor] | None,
) -> dict[int, dict[str, Any]]:
    """Sort the entries by parameter and slot. `named` gives our parameter for each saved name."""
    found: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    pattern = re.compile(rf"(.+)_({'|'.join(slots)})_\d+")
    for key, value in state.items():
        if key in _OTHER_KEYS:
            continue
        if not (match := pattern.fullmatch(str(key))):
            raise ValueError(f"the state holds {key}, but this optimizer needs {list(slots)}")
        found[match[1]][match[2]] = value
    if not found:
        return {}
    if named is None:
        positions = _positions_by_rank(list(found), parameters)
    else:
        own = {id(parameter): position for position, parameter in enumerate(parameters)}
        if strangers := [name for name in found if id(named.get(name)) not in own]:
            raise ValueError(f"the state is for {strangers[0]}, which this optimizer lacks")
        positions = {name: own[id(named[name])] for name in found}
    return {positions[name]: values for name, values in found.items()}
