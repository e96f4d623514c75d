"""The `kubesweep` command.

`--help` must be instant, so a module that defines commands imports what they need inside them.
"""

import sys
from io import TextIOWrapper


def main() -> None:
    from kubesweep.cli.app import app

    # In an ASCII locale, a name in another script is shown escaped rather than ending the command.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app()
