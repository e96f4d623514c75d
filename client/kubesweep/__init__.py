"""Hyperparameter sweeps on Kubernetes and on this machine.

Each name below is imported when it is first used, so that the command starts quickly.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
