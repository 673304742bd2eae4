"""Writes the table at the end of docs/numpy.md, from what the compiler has registered."""

import inspect
import itertools
from pathlib import Path

import numpy as np
import scipy.integrate
import scipy.linalg
import scipy.sparse
import scipy.spatial.distance
import scipy.special
import scipy.stats

from adjoin._compiler import entry  # noqa: F401
from adjoin._compiler.intrinsics import FUNCTIONS, METHODS, load_prelude

PAGE = Path(__file__).parents[2] / "docs/numpy.md"
MARK = "<!-- The rest is written by tests/python/numpy_table.py. -->\n"
MODULES = {
    "np": np,
    "np.linalg": np.linalg,
    "stride_tricks": np.lib.stride_tricks,
    "scipy.linalg": scipy.linalg,
    "integrate": scipy.integrate,
    "special": scipy.special,
    "sparse": scipy.sparse,
    "distance": scipy.spatial.distance,
}
CLASSES = {
    "an ndarray": np.ndarray,
    "a ufunc": np.ufunc,
    "a sparse matrix": scipy.sparse.csr_array,
    "`scipy.stats.norm`": type(scipy.stats.norm),
}


def functions():
    """Each once, under the name that it has for itself. The scalar types are left out."""
    list(load_prelude())
    unlisted = set(FUNCTIONS)
    for prefix, module in MODULES.items():
        for name, function in sorted(vars(module).items()):
            is_type = isinstance(function, type) and issubclass(function, np.generic)
            is_listed = id(function) in unlisted and name in getattr(module, "__all__", [name])
            if is_listed and not is_type and function.__name__ == name:
                unlisted.remove(id(function))
                yield f"{prefix}.{name}", function


def methods():
    list(load_prelude())
    for title, cls in CLASSES.items():
        yield from sorted((title, name) for owner, name in METHODS if owner is cls)


def parameters(handler, skipped):
    listed = list(inspect.signature(handler).parameters.values())
    listed = listed[skipped - (listed[0].name not in ("f", "frame")) :]  # Most take the frame.
    names = [
        "*" * (each.kind is each.VAR_POSITIONAL)
        + each.name
        + "=" * (each.default is not each.empty)
        for each in listed
    ]
    return f"`{', '.join(names)}`" if names else ""


def note(handler):
    is_own = "__doc__" in vars(handler) or inspect.isfunction(handler)
    return (handler.__doc__ or "").partition("\n")[0] if is_own else ""


def table(heading, rows):
    lines = [f"| {heading} | Arguments | Notes |", "|---|---|---|"]
    lines += [f"| `{name}` | {listed} | {remark} |" for name, listed, remark in rows]
    return "\n".join(lines).replace("  |", " |")


def is_elementwise(function):
    return isinstance(function, np.ufunc) and function.signature is None


def page():
    sections = []
    ufuncs = [name for name, function in functions() if is_elementwise(function)]
    lines = ["| Module | Ufuncs |", "|---|---|"]
    for prefix, names in itertools.groupby(ufuncs, lambda name: name.partition(".")[0]):
        lines.append(f"| `{prefix}` | `{' '.join(name.partition('.')[2] for name in names)}` |")
    sections.append("### Ufuncs\n\n" + "\n".join(lines))

    handlers = [(n, FUNCTIONS[id(f)].handler) for n, f in functions() if not is_elementwise(f)]
    rows = [(name, parameters(handler, 1), note(handler)) for name, handler in handlers]
    sections.append("### Functions\n\n" + table("Function", rows))

    for title, group in itertools.groupby(methods(), lambda each: each[0]):
        handlers = [(name, METHODS[CLASSES[title], name].handler) for _, name in group]
        rows = [(name, parameters(handler, 2), note(handler)) for name, handler in handlers]
        sections.append(f"### Members of {title}\n\n" + table("Member", rows))
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
