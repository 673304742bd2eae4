"""libadjoin.so is a good guest in a process that has an allocator and an LLVM of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = ROOT / "build/libadjoin.so"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_exports_what_the_header_declares_and_nothing_else():
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY)
    header = (ROOT / "abi/adjoin.h").read_text()
    declared = re.findall(r"^ADJOIN_API [^(]*\b(adjoin_\w+)\(", header, re.MULTILINE)
    assert "adjoin_thunk_call" in declared
    assert sorted(symbols.split()) == sorted(declared)


def test_it_links_neither_mimalloc_nor_a_shared_llvm():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", LIBRARY))
    assert "libc.so.6" in needed
    assert [name for name in needed if "mimalloc" in name or "LLVM" in name] == []


@pytest.mark.parametrize(
    "order", ["adjoin numpy numba", "numpy adjoin numba", "numpy numba adjoin"]
)
def test_it_works_beside_numpy_and_numba_and_leaves_the_allocators_alone(order):
    script = Path(__file__).with_name("coexist.py")
    assert output_of(sys.executable, script, LIBRARY, *order.split()) == "ok\n"
