"""The `kubesweep` command.

`--help` must be instant, so a module that defines commands imports what they need inside them.
"""


def main() -> None:
    from kubesweep.cli.app import app

    app()
