"""Compiles the workloads' C with each compiler and vector width, and calls it through ctypes."""

import ctypes
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from workloads import Args, Array, Workload

Gradient = tuple[float, tuple[Array, ...]]

HERE = Path(__file__).resolve().parent
CPU = set(" ".join(re.findall(r"\nflags\s*:(.*)", Path("/proc/cpuinfo").read_text())).split())
FLAGS = ["-march=native", "-ffast-math", "-fPIC"]

# The vector widths worth trying here, in bits, with their letters in libmvec's symbols.
LETTERS = {128: "b"} | ({256: "d"} if "avx2" in CPU else {})
LETTERS |= {512: "e"} if "avx512f" in CPU else {}
WIDTHS = [bits for bits in LETTERS if bits > 128] or [128]

MATH = "exp|log|sin|cos|tanh|cosh"
MATH_CALL = re.compile(rf"call .*(double|float) @((?:llvm\.)?({MATH})[.f\d]*)\([^,\n]*\)")

# What each C function takes before the workload's own arguments.
SIZES: dict[str, Callable[..., tuple[int, ...]]] = {
    "gmm": lambda alphas, means, factors, x, *_: (*x.shape, len(alphas), factors.shape[1]),
    "lstm": lambda w, b, w_out, b_out, sequence: (len(sequence) - 1, *w_out.shape),
    "lse": lambda x: x.shape,
    "llsq": lambda coefficients, t, y: (len(t), len(coefficients)),
    "ode": lambda y0, *_: y0.shape,
    "kmeans": lambda centres, points: (len(points), *centres.shape),
    "conv2d": lambda x, w, bias: (*x.shape[:3], *w.shape),
    "gnn_scatter": lambda features, weights, *_: (*features.shape, len(weights)),
    "heat": lambda u0, *_: u0.shape,
    "trace_ab": lambda a, b: a.shape,
    "nbody": lambda positions, masses, _: masses.shape,
    "tridiagonal": lambda lower, *_: lower.shape,
    "transposed": lambda a, x: a.shape,
    "flight": lambda *_: (),
}


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def with_vector_math(ir: str, bits: int) -> str:
    """Offers LLVM libmvec's functions up to `bits` wide; -fveclib leaves out the widest."""
    declarations = {}

    def annotate(call: re.Match[str]) -> str:
        scalar, callee, name = call.groups()
        name += "f" if scalar == "float" else ""
        variants = []
        for width, letter in LETTERS.items():
            if width <= bits:
                lanes = width // (32 if scalar == "float" else 64)
                symbol, vector = f"_ZGV{letter}N{lanes}v_{name}", f"<{lanes} x {scalar}>"
                declarations[symbol] = f"declare {vector} @{symbol}({vector}) nounwind readnone\n"
                variants.append(f"_ZGV_LLVM_N{lanes}v_{callee}({symbol})")
        return f'{call[0]} "vector-function-abi-variant"="{",".join(variants)}"'

    ir = MATH_CALL.sub(annotate, ir)
    if not declarations:
        return ir
    used = ", ".join(f"ptr @{symbol}" for symbol in declarations)
    keep = f'appending global [{len(declarations)} x ptr] [{used}], section "llvm.metadata"'
    return f"{ir}\n{''.join(declarations.values())}@llvm.compiler.used = {keep}\n"


def link(compiler: str, source: Path, library: Path, *flags: str) -> None:
    """Links in a step of its own: -ffast-math there would flush denormals in the whole process."""
    compiled = library.with_suffix(".o")
    run(compiler, "-O3", *FLAGS, *flags, "-c", source, "-o", compiled)
    run(compiler, "-shared", compiled, "-o", library, "-lmvec", "-lm")


def link_ir(clang: str, ir: str, bits: int, library: Path) -> None:
    """Optimises LLVM IR that was emitted for vectors of `bits`, and links it."""
    source = library.with_suffix(".ll")
    source.write_text(with_vector_math(ir, bits))
    link(clang, source, library)


def build(stem: str, folder: Path) -> None:
    """Builds `stem`.c into `folder`, once for each compiler that is present and each width."""
    source = HERE / f"{stem}.c"
    for compiler in filter(shutil.which, ("gcc", "clang-22")):
        for bits in WIDTHS:
            library, width = (
                folder / f"{stem}-{compiler}-{bits}.so",
                f"-mprefer-vector-width={bits}",
            )
            if compiler == "gcc":
                # Unrolling short loops early would hide them from the vectoriser.
                link(compiler, source, library, width, "-fdisable-tree-cunrolli")
            else:
                emit = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]
                link_ir(compiler, run(compiler, "-O3", *FLAGS, width, *emit, source), bits, library)


def to_c(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_long(value)


def aligned_zeros(like: Array) -> Array:
    """Zeros that start on a cache line: timings move with alignment, which NumPy leaves to luck."""
    raw = np.zeros(like.nbytes + 64, np.uint8)
    return np.ndarray(like.shape, like.dtype, raw, -raw.ctypes.data % 64)


def bind(library: Path, symbol: str, workload: Workload, args: Args) -> Callable[[], Gradient]:
    """A call of `symbol` on `args`. For a gradient, each call allocates and zeroes the outputs."""
    function = ctypes.CDLL(str(library))[f"{workload.name}_{symbol}"]
    function.restype = ctypes.c_double
    inputs = [to_c(value) for value in (*SIZES[workload.name](*args), *args)]
    argnums = () if symbol == "primal" else workload.argnums

    def call() -> Gradient:
        gradients = tuple(aligned_zeros(args[i]) for i in argnums)
        return function(*inputs, *map(to_c, gradients)), gradients

    return call
