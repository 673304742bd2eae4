"""Installs a package into a new environment outside the checkout, and uses it as the README says.

    python tests/check_package.py WHAT_PIP_TAKES [PYTEST_ARGUMENT...]

With arguments for pytest, it also runs those tests against the installed package.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOADED = """
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}, file=sys.stderr)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done


def check(package, pytest_arguments, folder):
    python, cache = folder / "venv/bin/python", {"ADJOIN_CACHE_DIR": str(folder / "cache")}
    run(sys.executable, "-m", "venv", folder / "venv")
    run(python, "-m", "pip", "install", package)

    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    script = "\n".join(blocks)
    (folder / "example.py").write_text(f"{script}\nimport sys{LOADED}")
    done = run(python, "example.py", cwd=folder, env=cache)
    assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", script) != []

    shipped = ["libadjoin", "libmimalloc"] + ["libtbb", "libzstd"] * ("manylinux" in package)
    for name in shipped:
        paths = [each for each in done.stderr.split() if Path(each).name.startswith(name)]
        assert paths and all(Path(each).is_relative_to(folder) for each in paths), (name, paths)
    assert "libLLVM" not in done.stderr

    program = ROOT / "examples/ir/newton.ir"
    run(folder / "venv/bin/adjoin", "check", program, cwd=folder, env=cache)
    assert list(folder.glob("venv/lib/*/site-packages/adjoin/py.typed"))
    print(f"{package} runs the README's example and the command line")

    if pytest_arguments:
        run(python, "-m", "pip", "install", "pytest", "matplotlib", "numba", "scipy")
        subprocess.check_call([python, "-m", "pytest", "-q", *pytest_arguments], cwd=ROOT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(sys.argv[1], sys.argv[2:], Path(temporary).resolve())
