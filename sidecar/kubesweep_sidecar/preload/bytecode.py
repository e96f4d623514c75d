"""Gives cold starts a place to keep bytecode, where the libraries have none and Python cannot write it beside them."""

from __future__ import annotations

import os
import sys
import time
from importlib.util import cache_from_source
from pathlib import Path

from .source import PACKAGE_FOLDERS, STANDARD_LIBRARY

# Installations leave a few packages uncompiled, such as the standard library's tests.
_UNCOMPILED_SHARE = 0.2
_LINKING_SECONDS = 5


def cache_variables(folder: str) -> list[str]:
    """NAME=VALUE words that make Python keep bytecode in `folder`, or none if that would not help."""
    roots = [STANDARD_LIBRARY, *(entry for entry in sys.path if entry.endswith(PACKAGE_FOLDERS))]
    if sys.pycache_prefix or not any(map(_is_compiled_at_each_start, roots)):
        return []
    cache = f"{folder}/bytecode"
    try:
        _link_existing(roots, cache)
    except OSError:
        return []
    return [f"PYTHONPYCACHEPREFIX={cache}", "PYTHONDONTWRITEBYTECODE="]


def _is_compiled_at_each_start(root: str) -> bool:
    sources = list(Path(root).glob("*/__init__.py"))
    uncompiled = [source for source in sources if not Path(cache_from_source(str(source))).exists()]
    lasting = [source for source in uncompiled if sys.dont_write_bytecode or not os.access(source.parent, os.W_OK)]
    return len(lasting) > _UNCOMPILED_SHARE * len(sources)


def _link_existing(roots: list[str], cache: str) -> None:
    """With a prefix, Python ignores every __pycache__, and would compile what the installation has compiled."""
    deadline = time.monotonic() + _LINKING_SECONDS
    for root in dict.fromkeys(roots):
        for folder, below, files in os.walk(root):
            below[:] = [name for name in below if name not in PACKAGE_FOLDERS]
            if folder.endswith("/__pycache__"):
                mirror = f"{cache}{folder[: -len('/__pycache__')]}"
                Path(mirror).mkdir(parents=True, exist_ok=True)
                for name in files:
                    Path(mirror, name).symlink_to(f"{folder}/{name}")
            if time.monotonic() > deadline:
                raise TimeoutError
