"""Whether this machine has the memory for a factorisation, which is found out before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

from fe_models.errors import InputError

FLOAT = 8  # bytes
SMALL = 2e8  # bytes that any machine has, and that are not worth asking about
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def free_memory() -> float:
    """Bytes that this process can still get: the machine's, unless a container or a ulimit allows fewer."""
    process = psutil.Process()
    used, free = process.memory_info(), [psutil.virtual_memory().available + psutil.swap_memory().free]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free.append(int(Path(path).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and process.rlimit(psutil.RLIMIT_AS)[0] != psutil.RLIM_INFINITY:
        free.append(process.rlimit(psutil.RLIMIT_AS)[0] - used.vms)
    return float(max(min(free), 0))


def check_memory(numbers: float, unknowns: int) -> None:
    """Refuse a system of that many ``unknowns`` whose solution takes more ``numbers`` than there is room for."""
    needed = FLOAT * numbers
    if needed > SMALL and needed > free_memory():
        raise InputError(
            f"a model too large for this machine: to factor and solve its {unknowns:,} unknowns needs "
            f"{needed / 1e9:.1f} GB more memory, but {free_memory() / 1e9:.1f} GB are free; "
            "use a coarser mesh, or a machine with more memory"
        )
