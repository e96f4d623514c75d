"""The reconciler and its two back ends: Kubernetes and local processes."""
