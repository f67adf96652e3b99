"""Compare Sampan's names and signatures with Paddle's, print the shares, and write docs/missing.md.

A name counts only if every call that fits Paddle's positional-or-keyword parameters binds the same
way here, with the same defaults but for `CHOSEN_DEFAULTS`. Fails if a share is below its threshold.
"""

import argparse
import importlib
import inspect
import json
import operator
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

FUNCTIONS, OTHERS = "Top-level functions", "Top-level classes and constants"
# The least share of each part that must count.
THRESHOLDS = {
    FUNCTIONS: 0.85,
    "nn": 0.95,
    "nn.functional": 0.95,
    "nn.initializer": 0.95,
    "optimizer": 0.95,
    "optimizer.lr": 0.95,
    "io": 0.95,
    "metric": 0.95,
    "callbacks": 0.95,
    "vision.transforms": 0.95,
    OTHERS: 0,
    "Tensor": 0,
    "nn.Layer": 0,
    "nn.utils": 0,
    "autograd": 0,
    "linalg": 0,
    "distribution": 0,
    "vision.models": 0,
    "vision.ops": 0,
}
# Defaults that differ on purpose, and why. These names count, and the page lists them.
CHOSEN_DEFAULTS = {
    ("metric", "Auc"): ("num_thresholds", "the area is exact"),
    ("callbacks", "ProgBarLogger"): ("log_freq", "a file gets a line every 30 seconds"),
}
INTRODUCTION = """\
# What Paddle has and Sampan lacks

`make compare-api` writes this page from the public names of Paddle {version}. A name counts if
each call that fits Paddle's positional-or-keyword parameters binds the same way here, with the same
defaults, except where one is marked as chosen. Keyword-only parameters, such as `out=`, are not
compared; one that Sampan lacks raises `TypeError`. [Moving from Paddle](paddle.md) has the
differences in behaviour.
"""


class Parameter(NamedTuple):
    name: str
    kind: str
    default: str | None


def owner_of(package: str, part: str) -> Any:
    root = importlib.import_module(package)
    return root if part in (FUNCTIONS, OTHERS) else operator.attrgetter(part)(root)


def text_of(default: object) -> str | None:
    """Return a default as text that is alike for equal numbers and sequences, or None for none."""
    if default is inspect.Parameter.empty:
        return None
    if isinstance(default, list | tuple):
        return f"[{', '.join(str(text_of(item)) for item in default)}]"
    if isinstance(default, float) and default.is_integer():
        return str(int(default))
    if default is None or isinstance(default, int | float | str):
        return repr(default)
    return f"<{getattr(default, '__name__', type(default).__name__)}>"


def parameters_of(value: Any, is_method: bool = False) -> list[Parameter] | None:
    """Return None for what cannot be called, and nothing for an unknown signature."""
    if not callable(value):
        return None
    try:
        found = list(inspect.signature(value).parameters.values())
    except ValueError:
        return []
    if is_method and found and found[0].kind != inspect.Parameter.VAR_POSITIONAL:
        del found[0]
    return [Parameter(item.name, item.kind.name, text_of(item.default)) for item in found]


def describe_paddle() -> dict[str, Any]:
    """Return Paddle's version and each part's signatures. This runs in Paddle's interpreter."""
    parts: dict[str, dict[str, Any]] = {part: {} for part in THRESHOLDS}
    for part, signatures in parts.items():
        owner = owner_of("paddle", part)
        is_class = inspect.isclass(owner)
        for name in sorted(set(dir(owner) if is_class else owner.__all__)):
            value = getattr(owner, name, None)
            is_function = callable(value) and not inspect.isclass(value)
            if not name.startswith("_") and part != (OTHERS if is_function else FUNCTIONS):
                signatures[name] = parameters_of(value, is_class)
    return {"version": owner_of("paddle", OTHERS).__version__, "parts": parts}


def difference(
    theirs: list[Parameter] | None, ours: list[Parameter] | None, any_default: str | None = None
) -> str | None:
    """Return the first way in which a call that Paddle accepts would bind otherwise."""
    if theirs is None:
        return None
    if ours is None:
        return "cannot be called"
    positional = [item for item in ours if item.kind.startswith("POSITIONAL")]
    names = [item.name for item in ours]
    for place, (name, kind, default) in enumerate(theirs):
        if kind != "POSITIONAL_OR_KEYWORD":
            continue
        if name not in names:
            return f"has no `{name}`"
        if place >= len(positional) or positional[place][:2] != (name, kind):
            by_keyword = ours[names.index(name)].kind == "KEYWORD_ONLY"
            return f"takes `{name}` {'only by keyword' if by_keyword else 'in another place'}"
        if default not in (None, own := positional[place].default) and name != any_default:
            return f"needs `{name}`" if own is None else f"has `{name}={own}`, not `{default}`"
    if theirs and not any(item.kind.startswith("VAR") for item in theirs):
        for name, _, default in positional[len(theirs) :]:
            if default is None:
                return f"needs `{name}`"
    return None


@dataclass
class Comparison:
    part: str
    total: int
    missing: list[str]
    differing: dict[str, str]
    chosen: dict[str, str]

    @property
    def counted(self) -> int:
        return self.total - len(self.missing) - len(self.differing)

    @property
    def title(self) -> str:
        return self.part if self.part in (FUNCTIONS, OTHERS) else f"`{self.part}`"


def compare(part: str, signatures: dict[str, Any]) -> Comparison:
    owner = owner_of("sampan", part)
    result = Comparison(part, len(signatures), [], {}, {})
    for name, theirs in signatures.items():
        if not hasattr(owner, name):
            result.missing.append(name)
            continue
        theirs = theirs and [Parameter(*item) for item in theirs]
        ours = parameters_of(getattr(owner, name), inspect.isclass(owner))
        chosen, reason = CHOSEN_DEFAULTS.get((part, name), (None, None))
        if how := difference(theirs, ours, chosen):
            result.differing[name] = how
        elif how := difference(theirs, ours):
            result.chosen[name] = f"{how}, which is chosen: {reason}"
    return result


def table_of(results: list[Comparison]) -> str:
    rows = [
        f"| {result.title} | {result.total} | {result.counted} | "
        f"{100 * result.counted // result.total}% |"
        for result in results
    ]
    return "\n".join(["| Part | Paddle has | Alike here | Share |", "|---|---|---|---|", *rows])


def page_of(version: str, results: list[Comparison]) -> str:
    blocks = [INTRODUCTION.format(version=version).strip(), table_of(results)]
    for result in results:
        notes = result.differing | result.chosen
        if result.missing or notes:
            blocks.append(f"## {result.title}")
        if result.missing:
            names = ", ".join(f"`{name}`" for name in result.missing)
            blocks.append(textwrap.fill(f"Missing: {names}.", 100))
        if notes:
            blocks.append("\n".join(f"- `{name}` {how}." for name, how in notes.items()))
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has paddlepaddle")
    parser.add_argument("--page", type=Path, default=Path(__file__).parents[1] / "docs/missing.md")
    arguments = parser.parse_args()
    program = "import compare_api, json; print(json.dumps(compare_api.describe_paddle()))"
    output = subprocess.check_output(
        [Path(arguments.python).absolute(), "-W", "ignore", "-c", program],
        cwd=Path(__file__).parent,
    )
    paddle = json.loads(output.splitlines()[-1])
    results = [compare(part, signatures) for part, signatures in paddle["parts"].items()]
    arguments.page.write_text(page_of(paddle["version"], results))
    print(table_of(results))
    if low := [r.part for r in results if r.counted < THRESHOLDS[r.part] * r.total]:
        sys.exit(f"Below the threshold: {', '.join(low)}")


if __name__ == "__main__":
    main()
