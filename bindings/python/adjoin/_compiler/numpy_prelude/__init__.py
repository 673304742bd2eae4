"""NumPy, written in the Python that Adjoin compiles, over the few operations in `primitives`.

Each function is inlined where it is called, and can also be run as it is. Ranks, dtypes, axes and
the lengths of tuples are constants, so tests on them vanish and recursion over them unrolls. The
first line of a docstring goes into the table in docs/numpy.md, so it is for what a user must know.
`intrinsics` lists the modules, and loads them as they are needed.
"""
