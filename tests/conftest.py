"""No test touches the user's disk cache, or finds what another test compiled."""

import os
import tempfile

# Set on import, since a session may be made while tests are collected. A test of the cache turns it
# on in a process of its own.
CACHE = tempfile.TemporaryDirectory(prefix="adjoin-tests-")
os.environ.update(ADJOIN_CACHE="off", ADJOIN_CACHE_DIR=CACHE.name)
for name in ("ADJOIN_CACHE_LIMIT", "ADJOIN_EXPLAIN", "ADJOIN_PERF", "ADJOIN_GDB"):
    os.environ.pop(name, None)


def pytest_unconfigure():
    CACHE.cleanup()
