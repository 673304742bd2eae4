"""Includes point one way, only jit/ sees LLVM, and clients see nothing but adjoin.h."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["ir", "rules", "ad", "gc", "jit", "runtime", "abi"]
CLIENTS = ["cli", "bindings", "examples", "bench", "tests/abi"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def objection(folder, header):
    """Why a file in `folder` may not include `header`, or None if it may."""
    first = header.split("/")[0]
    if ".." in header.split("/"):
        return "a relative path hides the layer"
    if first in ("llvm", "llvm-c") and folder != "jit":
        return "only jit/ includes LLVM"
    if folder in CLIENTS:
        return "a client includes adjoin.h alone" if first in LAYERS else None
    above = [*LAYERS[LAYERS.index(folder) + 1 :], *CLIENTS, "tests"]
    # The public header declares the hooks and statuses that gc/ and the layers above it share.
    if header in ("abi/adjoin.h", "adjoin.h"):
        return "the compiler does not know the C ABI" if "gc" in above else None
    return f"{first}/ lies above {folder}/" if first in above else None


def includes(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".cpp", ".h"):
            for header in INCLUDE.findall(path.read_text()):
                yield path.relative_to(ROOT), header


@pytest.mark.parametrize("folder", LAYERS + CLIENTS)
def test_includes_point_one_way(folder):
    found = list(includes(folder))
    assert found
    faults = [f"{path}: {name}: {why}" for path, name in found if (why := objection(folder, name))]
    assert faults == []


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("ir", "ad/pipeline.h"),
        ("ir", "../ad/pipeline.h"),
        ("ad", "abi/adjoin.h"),
        ("runtime", "abi/handles.h"),
        ("runtime", "llvm/IR/Module.h"),
        ("cli", "ir/ir.h"),
    ],
)
def test_a_wrong_include_is_noticed(folder, header):
    assert objection(folder, header)
