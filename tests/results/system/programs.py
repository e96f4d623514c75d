import shutil
import subprocess
from contextlib import contextmanager


def program(name):
    path = shutil.which(name)
    assert path, f"these tests need {name} on PATH"
    return path


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()
