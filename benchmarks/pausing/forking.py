"""Starts the training scripts by fork, so that hundreds of runs do not each spend seconds on imports."""

import asyncio
import importlib
import os
import runpy
import signal
import sys
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

MODULES_VARIABLE = "WRITE_MODULES_TO"


class ForkingLoop(asyncio.SelectorEventLoop):
    """Runs `python SCRIPT ...` in the forked child instead of executing a new interpreter. The pipes are the same."""

    async def subprocess_exec(self, protocol_factory, *argv, **options):
        run = partial(_run_script, argv[1:], options["env"])
        return await super().subprocess_exec(protocol_factory, *argv, preexec_fn=run, **options)


def import_modules_listed_in(path):
    for name in path.read_text().split():
        with suppress(ImportError):  # Libraries also register modules that they make up at run time.
            importlib.import_module(name)


def _run_script(argv, variables):
    # The parent waits for one of these to close, as it would at an exec.
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    signal.set_wakeup_fd(-1)
    os.environ.update(variables)
    sys.argv, sys.path[0] = list(argv), str(Path(argv[0]).parent)
    try:
        runpy.run_path(argv[0], run_name="__main__")
        if destination := variables.get(MODULES_VARIABLE):
            files = {name: vars(module).get("__file__") for name, module in sys.modules.copy().items() if module}
            Path(destination).write_text("\n".join(name for name in files if "site-packages" in str(files[name])))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
