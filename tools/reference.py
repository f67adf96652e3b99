"""Write the API reference, a Markdown page for each public module, from the docstrings."""

import argparse
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import sampan
from sampan import aliases

# The packages that load on first use, or that their parent does not list.
OTHER_ROOTS = ("datasets", "text", "vision", "distributed.fleet.utils")


def public_modules() -> dict[str, ModuleType]:
    """Return each module that users import, by name."""
    found: dict[str, ModuleType] = {}
    waiting = [sampan, *(importlib.import_module(f"sampan.{name}") for name in OTHER_ROOTS)]
    while waiting:
        module = waiting.pop()
        found[module.__name__] = module
        values = (getattr(module, name) for name in names_in(module))
        waiting += [v for v in values if inspect.ismodule(v) and hasattr(v, "__all__")]
    return dict(sorted(found.items()))


def names_in(owner: Any) -> list[str]:
    """Return the public names of a module, or those that a class does not inherit from another."""
    if inspect.ismodule(owner):
        return sorted(owner.__all__, key=str.lower)
    names = set(vars(owner))
    for base in owner.__mro__[1:]:
        if is_documented(base):
            break
        if base.__module__.startswith("sampan.") and base.__module__ != "sampan._engine":
            names |= set(vars(base))
    return sorted(name for name in names if not name.startswith("_"))


def is_documented(kind: type) -> bool:
    """Return whether a class is in the `__all__` of a package that contains it."""
    parts = kind.__module__.split(".")
    packages = (importlib.import_module(".".join(parts[: i + 1])) for i in range(len(parts)))
    return parts[0] == "sampan" and any(
        kind.__name__ in vars(package).get("__all__", ()) for package in packages
    )


def entries(path: str, owner: Any) -> Iterator[tuple[str, Any]]:
    """Yield the functions, classes and properties of a module or class, with their paths."""
    for name in names_in(owner):
        value = getattr(owner, name)
        if inspect.isclass(owner) and not docstring_of(value):
            value = getattr(owner.__mro__[1], name, value)
        if isinstance(value, property) or inspect.isroutine(value) or inspect.isclass(value):
            yield f"{path}.{name}", value
            if inspect.isclass(value) and inspect.ismodule(owner) and not target_of(path, name):
                yield from entries(f"{path}.{name}", value)


def target_of(path: str, name: str) -> str | None:
    """Return the first spelling of an alias, or None for a name that has its own description."""
    target = aliases.NAMES.get(path, {}).get(name)
    return None if target is None or "beta." in target else target


def docstring_of(value: Any) -> str:
    """A method may inherit its docstring, but a class needs its own."""
    if inspect.isclass(value):
        return inspect.cleandoc(vars(value).get("__doc__") or "")
    return inspect.getdoc(value) or ""


def signature_of(value: Any, is_method: bool) -> str:
    if isinstance(value, property):
        return ""
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except ValueError:
        return ""
    bare = [each.replace(annotation=inspect.Parameter.empty) for each in parameters[is_method:]]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def markdown_of(docstring: str) -> str:
    """Fence the paragraphs that are examples."""
    blocks = docstring.split("\n\n")
    return "\n\n".join(f"```python\n{b}\n```" if b.startswith(">>>") else b for b in blocks)


def page_of(name: str, module: ModuleType) -> str:
    blocks = [f"# {name}", markdown_of(docstring_of(module))]
    for path, value in entries(name, module):
        parent, _, short = path.rpartition(".")
        is_member = parent != name
        blocks.append(f"{'###' if is_member else '##'} {path.removeprefix(name + '.')}")
        if target := target_of(parent, short):
            blocks.append(f"Another name for `{target}`.")
            continue
        signature = signature_of(value, is_member and inspect.isfunction(value))
        blocks += [f"```python\n{path}{signature}\n```", markdown_of(docstring_of(value))]
        if inspect.isclass(value) and (bases := list(filter(is_documented, value.__mro__[1:]))):
            blocks.append(f"It also has the methods of `{bases[0].__name__}`.")
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    index = ["# API reference", "", "| Module | Topic |", "|---|---|"]
    for name, module in public_modules().items():
        (folder / f"{name}.md").write_text(page_of(name, module))
        summary = docstring_of(module).split("\n\n")[0].replace("\n", " ")
        index.append(f"| [{name}]({name}.md) | {summary} |")
    (folder / "README.md").write_text("\n".join(index) + "\n")
    print(folder / "README.md")


if __name__ == "__main__":
    main()
