"""Starts the `tenon` command, which is a native program inside this package."""

import os
import signal
import sys
from pathlib import Path

from tenon import _core


def main() -> None:
    program = Path(_core.__file__).parent / "bin" / "tenon"
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["tenon", *sys.argv[1:]])


if __name__ == "__main__":
    main()
