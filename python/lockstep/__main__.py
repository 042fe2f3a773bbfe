"""The `lockstep` command of an installed wheel, and `python -m lockstep`."""

import os
import signal
import sys

from lockstep import _core


def main() -> None:
    """Becomes the real program, whose Python backends then run in this interpreter."""
    program = _core.own_program()
    os.environ.setdefault("LOCKSTEP_PYTHON", sys.executable)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
