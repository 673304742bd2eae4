"""What to write in place of the functions of NumPy and SciPy that have no derivative here."""

from typing import Final

_NORMAL_EQUATIONS: Final = "For a matrix of full rank, use np.linalg.solve(a.T @ a, a.T @ b)."
_SYMMETRIC: Final = "For a symmetric matrix, use np.linalg.eigh or np.linalg.eigvalsh."
_SINGULAR: Final = "np.linalg.eigh(a.T @ a) gives the singular values' squares, and their vectors."
_BY_NAME: Final = {
    **dict.fromkeys(("lstsq", "pinv", "polyfit"), _NORMAL_EQUATIONS),
    **dict.fromkeys(("eig", "eigvals", "eigh", "eigvalsh", "eigsh"), _SYMMETRIC),
    **dict.fromkeys(("svd", "svdvals"), _SINGULAR),
    "qr": "For a matrix of full rank, R is np.linalg.cholesky(a.T @ a, upper=True), up to signs.",
    "spsolve": "Use np.linalg.solve(a.toarray(), b), or iterate with products by the matrix.",
    "as_strided": "Use sliding_window_view, np.broadcast_to, np.diagonal or slices.",
    **dict.fromkeys(("shares_memory", "may_share_memory"), "Ask before the call, and pass it in."),
    "piecewise": "Use np.where or np.select.",
    "vectorize": "Use a list comprehension, or write the function with np.where.",
}


def advice_for(name: str) -> str | None:
    """`name` is the function's module and its own."""
    library, *modules, own = name.split(".") if "." in name else ("", name)
    if library not in ("numpy", "scipy"):
        return None
    if "fft" in modules:
        return "Complex arrays are not supported. Multiply by matrices of cosines and sines."
    return _BY_NAME.get(own)
