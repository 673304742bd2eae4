"""perf and gdb see generated code with Python's lines, when they are asked for and only then."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from processes import Project

MODEL = """\
import math

def flux(a, b):
    return math.exp(a) * b

def drift(u):
    x = 0.0
    for i in range(len(u)):
        x = math.sin(x) + flux(u[i], x)
    return x
"""
SCRIPT = """
import os, model
adjoin.grad(model.drift)(np.zeros(3))
path = f"/tmp/perf-{os.getpid()}.map"
names = open(path).read() if os.path.exists(path) else ""
if names:
    os.remove(path)
report(names=names)
"""


@pytest.fixture
def project(tmp_path):
    made = Project(tmp_path)
    made.write("model", MODEL)
    return made


def lines_in_dump(path):
    """For each function in a jitdump, the lines of its instructions."""
    data, functions, table = path.read_bytes(), {}, []
    magic, _, at = struct.unpack_from("<III", data)
    assert magic == 0x4A695444
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        body, at = data[at + 16 : at + size], at + size
        if kind == 2:
            rest = body[16:]
            while rest:
                address, line = struct.unpack_from("<QI", rest)
                file, _, rest = rest[16:].partition(b"\0")
                table.append((address, Path(file.decode()).name, line))
            continue
        start, length = struct.unpack_from("<QQ", body, 16)
        name, _, code = body[40:].partition(b"\0")
        assert len(code) == length
        assert all(start <= address <= start + length for address, _, _ in table)
        functions[name.decode()], table = {entry[1:] for entry in table}, []
    return functions


def test_perf_is_given_names_and_lines_that_follow_the_file(project, tmp_path):
    assert project.run(SCRIPT, TMPDIR=str(tmp_path))["names"] == ""
    assert not list(tmp_path.glob("adjoin-*"))
    for moved, compiled in ((0, 1), (0, 0), (20, 1)):
        project.write("model", "\n" * moved + MODEL)
        seen = project.run(SCRIPT, ADJOIN_PERF="1", TMPDIR=str(tmp_path))
        assert " adjoin:drift.thunk\n" in seen["names"]
        assert seen["compiled"] == compiled
        (dump,) = tmp_path.glob("adjoin-*/jit-*.dump")
        lines = lines_in_dump(dump)["adjoin:drift.thunk"]
        assert {("model.py", line + moved) for line in (4, 8, 9)} <= lines
        assert all(file == "model.py" and moved < line <= moved + 10 for file, line in lines)
        shutil.rmtree(dump.parent)


def test_a_dump_that_cannot_be_written_costs_a_warning(project, tmp_path):
    seen = project.run(SCRIPT, ADJOIN_PERF="1", TMPDIR=str(tmp_path / "absent"))
    assert "ADJOIN_PERF is on, but Adjoin cannot write" in seen["stderr"]


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_gdb_stops_at_a_line_and_shows_the_calls_that_were_inlined(project):
    script = "import numpy, adjoin, model; adjoin.grad(model.drift)(numpy.zeros(3))"
    steps = (
        "set breakpoint pending on",
        "break model.py:4",
        "run",
        "backtrace",
        "delete",
        "continue",
    )
    command = ["gdb", "-nx", "--batch", *(f"--eval-command={each}" for each in steps)]
    done = subprocess.run(
        [*command, "--args", sys.executable, "-B", "-c", script],
        cwd=project.folder,
        env=os.environ | {"ADJOIN_GDB": "1", "DEBUGINFOD_URLS": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )
    if "ptrace" in done.stderr:
        pytest.skip("gdb may not trace processes here")
    frames = [line for line in done.stdout.splitlines() if line.startswith("#")]
    assert "flux" in frames[0] and frames[0].endswith("model.py:4")
    assert "drift" in frames[1] and frames[1].endswith("model.py:9")
    assert any("adjoin_thunk_call" in frame for frame in frames)
    assert "exited normally" in done.stdout
