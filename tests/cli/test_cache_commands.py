"""The disk cache and bundles, from the command line and through the environment."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NEWTON, MATVEC = (ROOT / f"examples/ir/{name}.ir" for name in ("newton", "matvec"))
GRAD = ("grad", NEWTON, "-f", "power", "2", "3")
ANSWER = "result = 8.0\nd/dx = 12.0\n"


@pytest.fixture
def adjoin(tmp_path):
    """Runs the command for a user whose home is new, and who has set only these variables."""

    def run(*words, code=0, stdin="", **variables):
        done = subprocess.run(
            [ROOT / "build/adjoin", *words],
            env={"HOME": tmp_path, **variables},
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == code, done.stderr
        return done

    return run


def explained(adjoin, **variables):
    done = adjoin(*GRAD, ADJOIN_EXPLAIN="1", **variables)
    assert done.stdout == ANSWER
    return done.stderr


def test_a_second_process_compiles_nothing_and_each_says_where_its_time_went(adjoin):
    subject = rf"@power at {re.escape(str(NEWTON))}:\d+, reverse \(active, const\)"
    first = explained(adjoin)
    assert re.match(rf"adjoin: compiled {subject}, because it has no entry; [\d.]+ ms", first)
    for stage in ("passes", "LLVM optimisation", "code generation", "linking"):
        assert re.search(rf"{stage} \d", first)
    assert re.match(rf"adjoin: loaded {subject}, from disk", explained(adjoin))
    assert adjoin(*GRAD).stderr == ""


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ({}, ".cache/adjoin"),
        ({"XDG_CACHE_HOME": "{}/xdg"}, "xdg/adjoin"),
        ({"XDG_CACHE_HOME": "relative"}, ".cache/adjoin"),
        ({"XDG_CACHE_HOME": "{}/xdg", "ADJOIN_CACHE_DIR": "mine"}, "mine"),
        ({"ADJOIN_CACHE": "off", "ADJOIN_CACHE_DIR": "mine"}, None),
        ({"ADJOIN_CACHE_LIMIT": "1K"}, None),
        ({"ADJOIN_CACHE_LIMIT": "1M"}, ".cache/adjoin"),
    ],
)
def test_the_environment_says_where_code_is_kept(adjoin, tmp_path, variables, folder):
    done = adjoin(*GRAD, **{name: value.format(tmp_path) for name, value in variables.items()})
    assert (done.stdout, done.stderr) == (ANSWER, "")
    folders = [entry.parent for entry in tmp_path.rglob("*.adjoin")]
    assert folders == ([tmp_path / folder] if folder else [])


@pytest.mark.parametrize("name", ["ADJOIN_CACHE", "ADJOIN_CACHE_LIMIT"])
def test_a_senseless_setting_costs_one_warning(adjoin, name):
    done = adjoin(*GRAD, **{name: "lots"})
    assert done.stdout == ANSWER
    assert re.fullmatch(rf"adjoin: warning: {name} is ignored: .*\n", done.stderr)


def test_an_untrusted_directory_costs_one_warning_and_is_not_cleared(adjoin, tmp_path):
    adjoin(*GRAD)
    (tmp_path / ".cache/adjoin").chmod(0o777)
    done = adjoin(*GRAD)
    assert done.stdout == ANSWER
    assert re.fullmatch(r"adjoin: warning: .* is writable by others\. .*\n", done.stderr)
    assert "is writable by others" in adjoin("cache", "clear", code=1).stderr


def test_another_build_does_not_run_this_ones_code(adjoin, tmp_path):
    library = ROOT / "build/libadjoin.so"
    notes = subprocess.check_output(["readelf", "--notes", library], text=True)
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    other = tmp_path / library.name
    other.write_bytes(library.read_bytes().replace(build_id, build_id[::-1], 1))
    adjoin(*GRAD)
    assert "made by another build" in explained(adjoin, LD_LIBRARY_PATH=tmp_path)
    other.unlink()
    assert "from disk" in explained(adjoin)


def test_cache_lists_sizes_verifies_and_clears(adjoin, tmp_path):
    folder = tmp_path / ".cache/adjoin"
    assert adjoin("cache", "size").stdout == f"{folder}: 0 entries, 0.0 KiB\n"
    adjoin(*GRAD)
    (entry,) = folder.glob("*.adjoin")
    adjoin("run", NEWTON, "8", "3")
    assert re.findall(r"KiB  (@\w+) at", adjoin("cache", "list").stdout) == ["@power", "@root"]
    assert "2 entries" in adjoin("cache", "size").stdout
    assert "none damaged" in adjoin("cache", "verify").stdout

    os.truncate(entry, 100)
    assert adjoin("cache", "verify", code=1).stdout == f"{entry} is truncated\n"
    assert "because its entry is truncated" in explained(adjoin)
    adjoin("cache", "verify")

    (folder / "notes.adjoin").write_text("the user's own")
    assert "removed 2 entries" in adjoin("cache", "clear").stdout
    assert [path.name for path in folder.glob("*.adjoin")] == ["notes.adjoin"]


def test_precompile_names_a_thunk_for_each_function_and_mode(adjoin, tmp_path):
    assert adjoin("precompile", NEWTON, "-o", "app").stdout == "root.reverse\n"
    assert (tmp_path / "app").read_bytes().startswith(b"ADJOINBU\1\0\0\0\0\0\0\0")
    words = ["-", "-f", "root", "-f", "power", "--mode", "primal", "--mode=split", "-o", "app"]
    assert adjoin("precompile", *words, stdin=NEWTON.read_text()).stdout.split() == [
        f"{function}.{mode}"
        for function in ("power", "root")
        for mode in ("augmented", "primal", "pullback")
    ]


@pytest.mark.parametrize(
    ("words", "code", "complaint"),
    [
        (["precompile", NEWTON], 2, "needs --output"),
        (["precompile", NEWTON, NEWTON, "-o", "app"], 2, "two thunks named root.reverse"),
        (["precompile", NEWTON, "-o", "no/app"], 1, "cannot write the bundle no/app"),
        (["precompile", NEWTON, "missing.ir", "-o", "app"], 1, "missing.ir: No such file"),
        (["precompile", MATVEC, "-o", "app"], 1, "split"),
        (["cache"], 2, "list, size, verify and clear"),
        (["cache", "purge"], 2, "'purge' is not a cache command"),
    ],
)
def test_a_command_that_cannot_be_done_writes_nothing(adjoin, tmp_path, words, code, complaint):
    assert complaint in adjoin(*words, code=code).stderr
    assert not (tmp_path / "app").exists()
