"""Starts the command line that a wheel ships, without importing the package or NumPy."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "adjoin", "adjoin-cli")
    os.execv(program, ["adjoin", *sys.argv[1:]])
