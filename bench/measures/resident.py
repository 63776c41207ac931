"""This process's resident memory, as Linux counts it: pages of mapped files too."""

import re
from pathlib import Path


def read_bytes(field: str) -> int:
    match = re.search(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert match
    return int(match[1]) * 1024


def resident_bytes() -> int:
    return read_bytes("VmRSS")


def peak_resident_bytes() -> int:
    return read_bytes("VmHWM")


def reset_peak() -> None:
    Path("/proc/self/clear_refs").write_text("5")
