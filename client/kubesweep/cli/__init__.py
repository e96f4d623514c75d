"""The `kubesweep` command.

`--help` must be instant, so a module that defines commands imports what they need inside them.
"""

import atexit
import gc
import sys
from io import TextIOWrapper


def main() -> None:
    from kubesweep.cli.app import app

    # In an ASCII locale, a name in another script is shown escaped rather than ending the command.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # With its default threshold, garbage collection takes longer than parsing when thousands of Trials are read.
    gc.set_threshold(100_000)
    # Also skip the collection of every library's objects at exit.
    atexit.register(gc.freeze)
    app()
