"""The kubesweep command and Python API."""
