"""Where trials are stored and run: a Kubernetes cluster, or this machine."""
