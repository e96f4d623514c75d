"""Adds volumes to a pod spec."""

from kubesweep_api.base import Json


def claim_volume(pod: Json, claim: str) -> Json:
    """The template's own volume for the claim if it has one: the kubelet hangs on two volumes for one claim."""
    own = (v for v in pod.get("volumes", ()) if v.get("persistentVolumeClaim", {}).get("claimName") == claim)
    return next(own, {"name": "kubesweep-checkpoints", "persistentVolumeClaim": {"claimName": claim}})


def mount(pod: Json, container: Json, volume: Json, path: str, **options: str | bool) -> None:
    if volume not in pod.setdefault("volumes", []):
        pod["volumes"].append(volume)
    container.setdefault("volumeMounts", []).append({"name": volume["name"], "mountPath": path} | options)
