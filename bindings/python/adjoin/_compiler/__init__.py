"""The front end: Python functions and the types of their arguments in, IR text out.

One walk over the syntax tree both infers types and emits IR. `program` repeats it until what is
known about the whole program stops growing. Whatever would fail in Python, or cannot be compiled,
becomes IR that fails when it is reached, so code that is never run does no harm.
"""
