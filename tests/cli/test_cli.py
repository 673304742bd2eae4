"""The `adjoin` command, run as a user runs it."""

import ast
import math
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
OVERWRITE, LOGSUMEXP, MATVEC, NEWTON = (
    f"examples/ir/{name}.ir" for name in ("overwrite", "logsumexp", "matvec", "newton")
)


def adjoin(*words, stdin="", code=0, cwd=ROOT):
    """The standard output, or the standard error if a failure is expected."""
    command = [ROOT / "build/adjoin", *words]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, cwd=cwd, timeout=120, check=False
    )
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def values(*words, stdin=""):
    lines = (line.split(" = ") for line in adjoin(*words, stdin=stdin).splitlines())
    return {name: ast.literal_eval(literal) for name, literal in lines}


def identity(kind):
    return f"func @f(%x: {kind}) -> {kind} {{\n  return %x\n}}\n"


def test_help_and_version():
    assert "adjoin grad FILE" in adjoin("--help")
    assert adjoin("grad", "-h") == adjoin("--help")
    assert re.fullmatch(r"adjoin \d+\.\d+\.\d+\n", adjoin("--version"))


def test_run_prints_the_result_and_the_arguments_that_changed():
    assert adjoin("run", OVERWRITE, "[2, 5]", "-3") == "result = -6.0\nA = [0.0, 5.0]\n"
    assert adjoin("run", NEWTON, "--function", "@power", "2", "10") == "result = 1024.0\n"


def test_grad_differentiates_every_argument_that_holds_floats():
    got = values("grad", OVERWRITE, "[2.2]", "3.3")
    assert got == {"result": pytest.approx(7.26), "A": [0], "d/dA": [3.3], "d/dv": 2.2}
    assert values("grad", NEWTON, "27", "3") == pytest.approx({"result": 3, "d/da": 1 / 27})


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_the_gradient_of_logsumexp_is_softmax(flags, tmp_path):
    x = np.sin(np.arange(100.0))
    (tmp_path / "x.json").write_text(str(x.tolist()).replace(" ", "\r\n"), encoding="utf-8-sig")
    got = values("grad", LOGSUMEXP, f"@{tmp_path}/x.json", *flags)
    assert got["result"] == pytest.approx(math.log(np.exp(x).sum()))
    assert got["d/dx"] == pytest.approx(np.exp(x) / np.exp(x).sum())


@pytest.mark.parametrize("which", ["v", "%v", "1"])
def test_wrt_takes_a_name_or_a_position(which):
    got = values("grad", OVERWRITE, "[2]", "3", "--wrt", which, "--seed=10")
    assert got == {"result": 6, "A": [0], "d/dv": 20}


def test_an_array_result_is_seeded():
    got = values("grad", MATVEC, "[[1, 2], [3, 4]]", "[5, 6]", "--seed", "[1, 10]")
    assert got == {"result": [17, 39], "d/dA": [[5, 6], [50, 60]], "d/dx": [31, 42]}


def test_tuples_that_hold_floats_and_arrays_are_differentiated():
    text = """
    func @f(%p: (f64, f32[:], i64)) -> i64, (f64, f32[:]) {
      %s = extract #0 %p
      %a = extract #1 %p
      %n = extract #2 %p
      %square = mul %s, %s
      %pair = tuple %square, %a
      return %n, %pair
    }"""
    got = values("grad", "-", "(3, [1, 2], 7)", "--seed", "(2, [4, 5])", stdin=text)
    assert (got["result 0"], got["result 1"]) == (7, (9, [1, 2]))
    assert got["d/dp"][:2] == (12, [4, 5])


@pytest.mark.parametrize(
    ("kind", "literal", "printed"),
    [
        ("bool", "true", "true"),
        ("i8", "-128", "-128"),
        ("i64", "+9223372036854775807", "9223372036854775807"),
        ("f32", "0.1", "0.1"),
        ("f64", "-1E-300", "-1e-300"),
        ("f64[:]", "[-Infinity,NaN, inf, .5,]", "[-inf, nan, inf, 0.5]"),
        ("f64[]", "2", "2.0"),
        ("f64[:, ::1]", "[[], []]", "[[], []]"),
        ("i16[::1, :]", "[[1, 2, 3], [4, 5, 6]]", "[[1, 2, 3], [4, 5, 6]]"),
        ("(bool, (i8, f64), f32)", "[false, (1, 2), 3]", "(false, (1, 2.0), 3.0)"),
        ("(i8, f64)[::1]", "[(1, 2), (3, 4)]", "[(1, 2.0), (3, 4.0)]"),
    ],
)
def test_literals_come_back_through_compiled_code(kind, literal, printed):
    assert adjoin("run", "-", literal, stdin=identity(kind)) == f"result = {printed}\n"


@pytest.mark.parametrize("kind", ["i32[::1, :, :]", "i32[:, ::1, :]", "i32[:, :, ::1]"])
def test_a_literal_means_the_same_whichever_axis_is_the_unit_one(kind):
    text = f"func @f(%x: {kind}) -> i32 {{\n  %y = load %x[1, 0, 2]\n  return %y\n}}"
    x = np.arange(24).reshape(2, 3, 4)
    assert values("run", "-", str(x.tolist()), stdin=text) == {"result": x[1, 0, 2]}


@pytest.mark.parametrize(
    ("kind", "literal", "message"),
    [
        ("f64", "1,5", "1:2: expected the end, but found ','"),
        ("f64", "", "1:1: expected a number, but found the end"),
        ("f64", "1e999", "1:1: 1e999 is out of its type's range"),
        ("i64", "2.5", "1:1: expected an integer, but found '2.5'"),
        ("i8", "128", "1:1: 128 does not fit i8"),
        ("bool", "1", "1:1: expected true or false, but found '1'"),
        ("f64[:]", "[1 2]", "1:4: expected ',' or ']', but found '2'"),
        ("f64[:, :]", "[1]", "1:2: expected '[' of an array of rank 2, but found '1'"),
        ("f64[:, :]", "[[1, 2],\n [3]]", "2:2: this row has length 1, but those before it have 2"),
        ("(f64, f64)", "(1)", "1:3: expected ',' between the 2 members of a tuple, but found ')'"),
    ],
)
def test_a_bad_literal_names_its_argument_and_column(kind, literal, message):
    assert adjoin("run", "-", literal, stdin=identity(kind), code=1) == f"<argument %x>:{message}\n"


def test_check_reports_every_file(tmp_path):
    assert adjoin("check", MATVEC, NEWTON) == f"{MATVEC}: ok\n{NEWTON}: ok\n"
    bad = tmp_path / "bad.ir"
    bad.write_text("func @f(%x: f64) -> f64 {\n  %y = sin %z\n  return %y\n}\n")
    first, second, third = adjoin("check", bad, "absent.ir", "examples", code=1).splitlines()
    assert first.startswith(f"{bad}:2:12: ") and "%z" in first
    assert second == "absent.ir: No such file or directory"
    assert third == "examples: Is a directory"


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        (["run", OVERWRITE, "[]", "1"], rf"{OVERWRITE}:4:\d+: .*out of bounds"),
        (["grad", NEWTON, "-8", "3"], rf"{NEWTON}:5:\d+: cannot take a root of -8"),
        (["grad", NEWTON, "8", "3", "--wrt", "n"], rf"{NEWTON}: %n has no derivative"),
        (["run", NEWTON, "-f", "absent"], rf"{NEWTON}.*absent"),
        (["grad", MATVEC, "[[1]]", "[1]", "--seed", "[1, 2]"], r"<seed of result>: its shape"),
    ],
)
def test_a_fault_in_the_input_exits_with_1(words, pattern):
    assert re.match(pattern, adjoin(*words, code=1))


def test_what_has_no_literal_or_no_gradient_is_explained():
    assert "any of @f's result has no literals" in adjoin("run", "-", stdin=identity("any"), code=1)
    assert "no result holds a float" in adjoin("grad", "-", "1", stdin=identity("i64"), code=1)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "a command is needed"),
        (["derive"], "'derive' is not a command"),
        (["run"], "run needs a file"),
        (["run", NEWTON, "--fast"], "there is no option --fast"),
        (["run", NEWTON, "--wrt", "a"], "run does not take --wrt"),
        (["run", NEWTON, "1"], "@root(%a: f64, %n: i64) takes 2 argument(s), but got 1"),
        (["grad", NEWTON, "--wrt"], "--wrt needs a value"),
        (["grad", NEWTON, "8", "3", "--wrt", "b"], "--wrt b is not a parameter of @root"),
        (["grad", MATVEC, "[[1]]", "[1]"], "--seed 'f64[::1]'"),
        (["emit", NEWTON], "is not a form; choose one of ir, primal, derivative, llvm, asm"),
        (["emit", "llvm", NEWTON, "--mode", "sideways"], "'sideways' is not a mode"),
        (["emit", "primal", NEWTON, "--mode", "reverse"], "does not go with that --mode"),
    ],
)
def test_a_fault_in_the_command_line_exits_with_2(words, cause):
    assert cause in adjoin(*words, code=2)


@pytest.mark.parametrize("form", ["ir", "primal"])
def test_emitted_ir_computes_the_same(form):
    text = adjoin("emit", form, NEWTON)
    assert values("run", "-", "16", "4", stdin=text) == pytest.approx({"result": 2})


def test_an_emitted_derivative_can_be_run_and_differentiated_again():
    sine = "func @f(%x: f64) -> f64 {\n  %y = sin %x\n  return %y\n}\n"
    for mode in ("forward", "reverse"):
        text = adjoin("emit", "derivative", "-", "--mode", mode, stdin=sine)
        got = values("grad", "-", "0.5", "1", "--seed", "0", "--seed", "1", "--wrt=0", stdin=text)
        assert list(got.values()) == pytest.approx([math.sin(0.5), math.cos(0.5), -math.sin(0.5)])


@pytest.mark.parametrize("mode", ["forward", "reverse", "split"])
@pytest.mark.parametrize("file", [OVERWRITE, LOGSUMEXP, MATVEC, NEWTON])
def test_every_derivative_reads_back(file, mode):
    text = adjoin("emit", "derivative", file, "--mode", mode)
    assert adjoin("check", "-", stdin=text) == "<stdin>: ok\n"


def test_llvm_and_assembly_have_vector_math_unless_strict():
    inline_exp = r"shl <\d+ x i64> .*splat \(i64 52\)"
    assert re.search(inline_exp, adjoin("emit", "llvm", LOGSUMEXP))
    assert not re.search(inline_exp, adjoin("emit", "llvm", LOGSUMEXP, "--strict"))
    assert re.search(r"psllq\s+\$52", adjoin("emit", "asm", LOGSUMEXP))


PENDULUM = "examples/ir/pendulum.ir"


def test_a_budget_changes_no_gradient_and_one_too_small_is_an_error_at_the_loop():
    up, down = (values("run", PENDULUM, str(1 + h), "50000")["result"] for h in (1e-6, -1e-6))
    for budget in ([], ["--tape-budget", "8K"]):
        got = values("grad", PENDULUM, "1", "50000", *budget)
        assert got["d/dstart"] == pytest.approx((up - down) / 2e-6, rel=1e-6)
    error = adjoin("grad", PENDULUM, "1", "50000", "--tape-budget=9", code=1)
    assert error.startswith(f"{PENDULUM}:3:3: the tape budget of 9 bytes is too small")
    for size in ("0", "lots", "1.5G", "99999999999G"):
        assert "is not a size" in adjoin("grad", PENDULUM, "--tape-budget", size, code=2)


def test_explain_counts_bytes_if_it_has_arguments():
    said = f"{LOGSUMEXP}:13:5: tape: the result of `exp` (f64), 8 bytes each"
    assert f"{said}\n" in adjoin("explain", LOGSUMEXP, "--mode", "split")
    assert f"{said}: 24 bytes in all\n" in adjoin("explain", LOGSUMEXP, "[1, 2, 3]")
    assert "went on the tape" in adjoin("explain", MATVEC, "[[1, 2]]", "[3, 4]", "--seed", "[1]")
    assert adjoin("explain", NEWTON, "--mode", "forward").endswith("Nothing goes on the tape.\n")
    assert "only in reverse mode" in adjoin("explain", NEWTON, "2", "--mode", "primal", code=2)


def documented_commands():
    text = (ROOT / "docs/cli.md").read_text()
    return re.findall(r"^\$ build/adjoin (.*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)


@pytest.mark.parametrize(("command", "printed"), documented_commands())
def test_the_manual_shows_real_output(command, printed, tmp_path):
    def rounded(text):
        return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.10g}", text)

    code = 1 if re.match(r".*:\d+:\d+: ", printed) else 0
    (tmp_path / "examples").symlink_to(ROOT / "examples")  # Some commands write a file.
    assert rounded(adjoin(*shlex.split(command), code=code, cwd=tmp_path)) == rounded(printed)


def test_arrays_are_equal_where_their_elements_start_together():
    text = """func @f(%x: f64[::1], %start: i64) -> bool, bool {
      %part = slice #0 %x, %start, 1, 1
      %fresh = alloc 2 : f64[::1]
      %same = eq %x, %part
      %other = ne %x, %fresh
      return %same, %other
    }"""
    assert re.findall("true|false", adjoin("run", "-", "[1, 2]", "0", stdin=text)) == ["true"] * 2
    assert re.findall("true|false", adjoin("run", "-", "[1, 2]", "1", stdin=text))[0] == "false"


def test_a_shared_finally_raises_the_whole_error_that_its_handler_kept():
    text = """func @f(%x: f64[::1], %i: i64) -> f64 {
    ^entry:
      jump ^body
    ^body catch ^failed:
      %v = load %x[%i]
      jump ^cleanup(0, zero:any, 0, 0, 0, %v)
    ^failed(%c: i64, %e: any, %s: i64, %p: i64, %q: i64, %r: i64):
      jump ^cleanup(%c, %e, %s, %p, %q, 0.0)
    ^cleanup(%code: i64, %value: any, %site: i64, %a: i64, %b: i64, %y: f64):
      %is_done = eq %code, 0
      branch %is_done, ^done, ^again
    ^again:
      raise %value, %code, %site, %a, %b, 0
    ^done:
      return %y
    }"""
    assert values("run", "-", "[1, 2]", "1", stdin=text) == {"result": 2.0}
    assert "index 5 is out of bounds" in adjoin("run", "-", "[1, 2]", "5", stdin=text, code=1)
