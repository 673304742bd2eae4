"""The examples in the README and the manual run, and print what their comments say."""

import importlib.util
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *(f"docs/{each.name}" for each in (ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/numpy.md",
        "docs/threads.md",
        "docs/checkpointing.md",
        "docs/profiling.md",
        "docs/higher-order.md",
    ],
)
def test_the_examples_print_what_they_say(page, tmp_path):
    check("\n".join(blocks_of(page)), tmp_path)


def test_the_interpreter_s_example(tmp_path):
    check(*blocks_of("docs/interpreter.md"), tmp_path)


@pytest.mark.parametrize("neighbour", ["scipy", "torch", "jax", "numba"])
def test_the_example_for_a_neighbour(neighbour, tmp_path):
    if not importlib.util.find_spec(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    (script,) = (each for each in blocks_of("docs/neighbours.md") if f"import {neighbour}" in each)
    check(script, tmp_path)


def blocks_of(page, language="python"):
    found = re.findall(rf"^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text(), re.M | re.S)
    return [textwrap.dedent(each) for each in found]


def output_of(command, folder=ROOT, stdin=None):
    done = subprocess.run(
        command, cwd=folder, input=stdin, capture_output=True, text=True, shell=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_ir_verifies():
    texts = [text for page in PAGES for text in blocks_of(page, "ir")]
    assert len(texts) >= 6
    for text in texts:
        output_of("build/adjoin check -", stdin=text + "func @none() {\n}")


def test_mote_s_example_prints_and_lowers_as_shown(tmp_path):
    (script,), (ir,) = (blocks_of("docs/embedding.md", each) for each in ("mote", "mote-ir"))
    (tmp_path / "tour.mote").write_text(script)
    printed = output_of(f"{ROOT}/build/mote tour.mote", tmp_path)
    assert printed.splitlines() == re.findall("# (.*)", script)
    assert ir in output_of(f"{ROOT}/build/mote --show-ir tour.mote 2>&1", tmp_path)


def test_the_primitive_is_added_as_shown():
    page = "docs/architecture.md"
    files = re.findall(r"```(\w+ \S+)", (ROOT / page).read_text())
    assert len(files) == 3
    for heading in files:
        source = (ROOT / heading.split()[1]).read_text()
        assert " ".join(blocks_of(page, heading)[0].split()) in " ".join(source.split())
    command, printed = blocks_of(page, "console")[0].split("\n", 1)
    assert output_of(command.removeprefix("$ ")) == printed


# What the manual's fragments of C take for granted.
AROUND_A_FRAGMENT = """#include <adjoin.h>
extern __typeof__(*(adjoin_hooks){{0}}.allocate) allocate;
extern __typeof__(*(adjoin_hooks){{0}}.root) root, unroot;
extern __typeof__(*(adjoin_hooks){{0}}.type_of) type_of;
extern struct {{ adjoin_session* session; int heap; }}* vm;
extern void dgemm_(void), (*pointer)(void);
adjoin_session* session; adjoin_error* error; adjoin_thunk* reverse; adjoin_call call;
adjoin_status status; void *f, *x, *dx; double seed, value;
void fragment(void) {{ {} }}
"""


def test_the_c_compiles_and_the_host_runs(tmp_path):
    texts = [text for page in PAGES for text in blocks_of(page, "c")]
    (host,) = (text for text in texts if "int main" in text)
    cc = f"cc -std=gnu99 -Werror -I {ROOT}/abi -x c -"
    for text in set(texts) - {host}:
        output_of(f"{cc} -fsyntax-only", stdin=AROUND_A_FRAGMENT.format(text))
    linked = f"-L {ROOT}/build -Wl,-rpath,{ROOT}/build -ladjoin"
    printed = output_of(f"{cc} {linked} && ./a.out", tmp_path, host)
    assert f"; /* {printed.strip()} */" in host


def test_each_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", (ROOT / page).read_text()):
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), f"{page} links to {path}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
                assert anchor in anchors, f"{page} links to {path}#{anchor}"


def check(script, tmp_path):
    (tmp_path / "examples.py").write_text(script)
    command = [sys.executable, "examples.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", script) != []
