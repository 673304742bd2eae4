"""The embedding example, Mote. A script's `#>` lines are what it prints; `*` is any text."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from random_scripts import random_script

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SCRIPTS = [ROOT / "examples/embed/tour.mote", *sorted(HERE.glob("scripts/*.mote"))]
PLAIN, SANITIZED = ROOT / "build/mote", ROOT / "build/tests/embed/mote_sanitized"


def mote(program, script, *options):
    command = [program, *options, HERE / "check.mote", script.name]
    return subprocess.run(
        command, cwd=script.parent, capture_output=True, text=True, timeout=600, check=False
    )


def output_of(program, script, *options):
    done = mote(program, script, *options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.splitlines()


@pytest.mark.parametrize(
    ("program", "options"),
    [(PLAIN, []), (PLAIN, ["--stress", "--rooted-tapes"]), (SANITIZED, ["--stress"])],
    ids=["plain", "stress-rooted", "stress-sanitized"],
)
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_prints_what_it_says(script, program, options):
    wanted = re.findall(r"^#> (.*)", script.read_text(), re.MULTILINE)
    printed = output_of(program, script, *options)
    assert wanted and len(printed) == len(wanted), printed
    for line, pattern in zip(printed, wanted, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), line)


@pytest.mark.parametrize("seed", range(3))
def test_random_scripts_agree_with_finite_differences(seed, tmp_path):
    script = tmp_path / "random.mote"
    script.write_text(random_script(seed, 5))
    assert output_of(SANITIZED, script, "--stress") == ["checked"] * 5


@pytest.mark.parametrize("name", ["arrays", "records", "pullbacks"])
def test_the_scripts_fail_when_nothing_keeps_a_tapes_objects_alive(name):
    done = mote(PLAIN, HERE / f"scripts/{name}.mote", "--stress", "--unrooted-tapes")
    # Adjoin either notices that the tape's idea of the shadow is stale, or touches the old copy.
    noticed = done.returncode == 1 and "the shadow of argument" in done.stderr
    assert noticed or done.returncode == -signal.SIGSEGV


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE"
    )


@pytest.mark.parametrize("options", [[], ["--rooted-tapes"]], ids=["traced", "rooted"])
def test_a_million_dropped_tapes_leave_memory_and_roots_flat(options):
    command = [PLAIN, *options, HERE / "dropped_tapes.mote"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        rows = [(*map(float, line.split()), resident_bytes(process)) for line in process.stdout]
    assert (process.returncode, len(rows)) == (0, 10)
    most_roots, roots, tape_bytes, heap_bytes, resident = zip(*rows, strict=True)
    assert max(most_roots) < 20_000
    assert set(roots) == set(tape_bytes) == {0}
    assert len(set(heap_bytes)) == 1
    # Leaking the smallest block that malloc gives, at each call, would take more than this.
    assert max(resident[2:]) - max(resident[:2]) < 12 << 20


def test_an_object_that_holds_its_own_pullback_is_collected():
    script = HERE / "own_pullback.mote"
    assert output_of(SANITIZED, script, "--stress") == ["1 true", "0 false"]
    # The cycle is real: a tape that is a root keeps it alive.
    assert output_of(PLAIN, script, "--rooted-tapes") == ["1 true", "1 true"]


def test_ctrl_c_stops_a_compiled_loop_that_calls_nothing(tmp_path):
    script = tmp_path / "endless.mote"
    script.write_text('jvp(fn(x) { print("running") while x > 0 { } }, 1, 1)')
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([PLAIN, script], **pipes) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == 1
        finally:
            process.kill()
        assert process.stdout.read().endswith("interrupted\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = (1 +", "bad.mote:1:9: expected an expression"),
        ("x = 1\nfn f() => x", "bad.mote:2:11: x is neither a variable here nor a function"),
        ("x = [[1], [2, 3]]", "bad.mote:1:5: the rows differ in length"),
        ("x = " + "(" * 1000, "more than 200 levels of nesting"),
        ("x = [1]\nx[0.5] = 1", "error: bad.mote:2: 0.5 is not a whole number"),
        ("fn f(x) => 1 + f(x)\nf(1)", "error: bad.mote:1: the stack overflowed"),
        ("fn f(x) => 1 + f(x)\ngrad(f, 1)", "stack"),
    ],
)
def test_a_bad_script_gets_an_error(source, message, tmp_path):
    (tmp_path / "bad.mote").write_text(source)
    done = mote(SANITIZED, tmp_path / "bad.mote")
    assert done.returncode == 1 and "Sanitizer" not in done.stderr
    assert message in done.stderr
