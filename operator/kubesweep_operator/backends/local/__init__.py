"""The back end that runs trials as processes on this machine."""
