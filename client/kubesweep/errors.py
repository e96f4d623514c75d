"""The errors that are the user's to fix. The command prints them without a traceback and exits 2."""


class InputError(Exception):
    """A file, name or option that cannot be used. The message gives the cause and the remedy."""


class ClusterError(InputError):
    """The cluster refused a request, or did not answer it: then `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class InvalidExperiment(InputError):
    """The cluster holds an Experiment whose spec cannot run."""
