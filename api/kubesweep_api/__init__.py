"""The manifest, status and wire models that every part of kubesweep shares."""
