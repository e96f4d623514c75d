"""Reading and writing manifests, so that a file means the same here as it does to kubectl."""

from kubesweep.manifest.loading import Manifest, load_manifest, read_manifest
from kubesweep.manifest.writing import to_yaml

__all__ = ["Manifest", "load_manifest", "read_manifest", "to_yaml"]
