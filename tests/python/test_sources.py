"""Functions that are in no file: typed at the prompt, in a notebook, or after `python -c`."""

import linecache
import os
import pty
import runpy
import select
import subprocess
import sys

import pytest

import adjoin

TYPED = """import adjoin
def scaled(x):
    return 100 * x

@adjoin.jit
def scaled(x, by=3):
    if x > 0:
        return by * x * x
    else:
        return {x}

print("slope", adjoin.grad(lambda x: scaled(x) + x)(2.0))
adjoin.grad(scaled)(-1.0)
"""


def check(output):
    assert "slope 13.0" in output
    lines = [line.rstrip() for line in output.splitlines()]
    assert lines[lines.index("    return {x}") + 1] == "           ^^^"


def test_after_python_c():
    done = subprocess.run(
        [sys.executable, "-Bc", TYPED, "argument"], capture_output=True, text=True
    )
    check(done.stdout + done.stderr.partition("UnsupportedError")[2])


def test_from_redirected_input(tmp_path):
    (tmp_path / "script").write_text(TYPED)
    with open(tmp_path / "script") as script:
        done = subprocess.run([sys.executable], stdin=script, capture_output=True, text=True)
    check(done.stdout + done.stderr.partition("UnsupportedError")[2])


def test_at_the_prompt(tmp_path):
    pytest.importorskip("readline")
    ours, theirs = pty.openpty()
    settings = os.environ | {"HOME": str(tmp_path), "TERM": "dumb", "PYTHON_BASIC_REPL": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    output = ""
    with subprocess.Popen([sys.executable, "-q"], env=settings, **streams) as process:
        try:
            for line in [*TYPED.splitlines(), ""]:
                answer = ""
                while not answer.endswith((">>> ", "... ")):
                    assert select.select([ours], [], [], 120)[0], output + answer
                    answer += os.read(ours, 4096).decode()
                output += answer
                os.write(ours, f"{line}\n".encode())
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    check(output)


def test_in_a_notebook_cell(monkeypatch):
    """A notebook keeps each cell's lines in linecache, under a name that is no file's."""
    cell, name, namespace = "def f(x):\n    return x * x\n", "/tmp/kernel/1234.py", {}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    exec(compile(cell, name, "exec"), namespace)
    assert adjoin.grad(namespace["f"])(3.0) == 6.0


UNICODE = """import math
def größe(α):
    return 3 * \\
        α
def broken(α):
    質量 = 1.0; return 質量 + math.nextafter(α, 1.0)
"""  # noqa: RUF001


@pytest.mark.parametrize(
    "text",
    [
        UNICODE.replace("\n", "\r\n"),
        "\ufeff" + UNICODE,
        UNICODE.replace("    ", "\t").replace("; ", ";\t"),
        UNICODE.replace("\ndef", "\n\fdef").rstrip(),
    ],
    ids=["crlf", "byte-order mark", "tabs", "form feeds and no final newline"],
)
def test_a_file_however_it_is_encoded(text, tmp_path):
    (tmp_path / "model.py").write_bytes(text.encode())
    names = runpy.run_path(str(tmp_path / "model.py"))
    assert adjoin.grad(names["größe"])(1.0) == 3.0
    with pytest.raises(adjoin.UnsupportedError) as caught:
        adjoin.grad(names["broken"])(1.0)
    assert " " * 30 + "^" * 22 in str(caught.value).splitlines()
