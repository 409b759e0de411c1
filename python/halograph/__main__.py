"""The `halograph` command."""

import os
import signal
import sys

from ._core import run_command_line


def main() -> int:
    # Python's own handlers would keep these from ending the program.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return run_command_line([os.fsencode(word) for word in ["halograph", *sys.argv[1:]]])


if __name__ == "__main__":
    sys.exit(main())
