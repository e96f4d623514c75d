"""Loads this folder as a package by its path, because the trainer's Python does not have kubesweep installed."""


def _main() -> None:
    import sys

    loaded_at_start = set(sys.modules)
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        del sys.path[0]

    import importlib.util

    name = "_kubesweep_preload"
    spec = importlib.util.spec_from_file_location(name, __file__.replace("__main__.py", "__init__.py"))
    assert spec is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    # The script runs in this same module, since libraries such as dill keep a reference to it from their import.
    del globals()["_main"]
    importlib.import_module(f"{name}.server").main(loaded_at_start)


if __name__ == "__main__":
    _main()
