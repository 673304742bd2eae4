"""What was written or stored with each release still works. Nothing in their folders may change."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import adjoin

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"
LINKING = [f"-I{HERE.parents[1]}/abi", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ladjoin"]
RELEASES = sorted(HERE.glob("[0-9]*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def output_of(release, *command, **environment):
    done = subprocess.run(
        command, cwd=release, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assertion_for(line):
    def has_type(expression, type_):
        return f"__builtin_types_compatible_p(__typeof__({expression}), {type_})"

    match line.split(" "):
        case ["function", name, *type_]:
            return f"_Static_assert({has_type(name, ' '.join(type_))}); void* {name}_ = {name};"
        case ["field", struct, name, offset, *type_]:
            typed = has_type(f"(({struct}*)0)->{name}", " ".join(type_))
            return f"_Static_assert(offsetof({struct}, {name}) == {offset} && {typed});"
        case ["constant", name, value]:
            return f"_Static_assert({name} == {value});"
    assert line[:1] in ("", "#")
    return ""


def check_abi(lines, folder):
    checks = "\n".join(map(assertion_for, lines))
    (folder / "abi.c").write_text(f"#include <adjoin.h>\n{checks}\nint main(void) {{}}\n")
    output_of(folder, "cc", "-std=gnu2x", "abi.c", *LINKING)


@each_release
def test_the_header_and_the_library_keep_each_declaration(release, tmp_path):
    check_abi((release / "abi.txt").read_text().splitlines(), tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "function adjoin_version const char*(int)",
        "field adjoin_call flags 16 uint64_t",
        "constant ADJOIN_OK 1",
    ],
)
def test_a_changed_declaration_would_be_noticed(line, tmp_path):
    with pytest.raises(AssertionError, match="static assertion failed"):
        check_abi([line], tmp_path)


@each_release
def test_the_python_program_runs(release):
    output_of(release, sys.executable, "-B", "program.py")


@each_release
def test_the_commands_run(release, tmp_path):
    cache = {"ADJOIN_CACHE": "on", "ADJOIN_CACHE_DIR": str(tmp_path / "cache")}
    output_of(release, "sh", "commands.sh", tmp_path, PATH=f"{BUILD}:{os.environ['PATH']}", **cache)


def test_python_shows_only_what_it_promises():
    shown = {name for name in vars(adjoin) if not name.startswith("_")}
    assert shown - {"jax", "torch"} == set(adjoin.__all__)
