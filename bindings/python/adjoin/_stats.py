"""`cache_stats`: what this process has compiled, and how often it has been spared that."""

from dataclasses import dataclass

import _adjoin
from adjoin._runtime.call import reused_plans
from adjoin._warm.store import lowered


@dataclass(frozen=True)
class CacheStats:
    """Not a tuple, so that it can gain fields."""

    compiled: int  # thunks that this process compiled to native code
    memory_hits: int  # and how often it found one that it already had,
    disk_hits: int  # found one in the disk cache,
    bundle_hits: int  # or found one in a bundle
    lowered: int  # how often it translated Python to IR
    code_bytes: int  # of the native code that is loaded now


def cache_stats() -> CacheStats:
    """What this process has compiled, and how often it has been spared that."""
    compiled, memory, disk, bundle, code_bytes = _adjoin.cache_stats()
    memory += reused_plans() + _adjoin.shortcuts_taken()
    return CacheStats(compiled, memory, disk, bundle, lowered(), code_bytes)
