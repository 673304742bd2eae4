"""Runs scripts in new processes that share a folder of modules and a disk cache."""

import json
import os
import subprocess
import sys
import textwrap

PRELUDE = """
import importlib, json, sys, traceback, warnings
import numpy as np
import adjoin

def report(**values):
    print(json.dumps(values | vars(adjoin.cache_stats())))
"""


class Project:
    def __init__(self, folder):
        self.folder, self.cache = folder / "project", folder / "cache"
        self.folder.mkdir()

    def write(self, module, text):
        (self.folder / f"{module}.py").write_text(textwrap.dedent(text))

    def run(self, script, **environment):
        """What the script gave to `report`, its process's cache_stats, and its `stderr`."""
        settings = {"ADJOIN_CACHE": "on", "ADJOIN_CACHE_DIR": str(self.cache)} | environment
        # Python would not see that a file has changed within a second of its bytecode.
        command = [sys.executable, "-B", "-c", PRELUDE + textwrap.dedent(script)]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) | {"stderr": done.stderr}
