"""Sweeps that an earlier release left in a cluster with paused trials."""

import json
import shutil

import pytest

from tests.cluster.disruptive.installation import scale
from tests.cluster.namespace import run
from tests.upgrade.stored import STORED, check_continued


def restore(ns, claim, name):
    """Creates the stored objects and the claim's content. The API server picks a new UID, which replaces the old."""

    def create(stored):
        metadata = {key: stored["metadata"].get(key) for key in ("name", "labels", "ownerReferences", "finalizers")}
        written = json.dumps(stored | {"metadata": metadata})
        return json.loads(ns.kubectl("create", "-f", "-", "-o", "json", stdin=written).stdout)

    text = (STORED / "cluster" / f"{name}.json").read_text()
    experiment = json.loads(text)["items"][0]
    old_uid, uid = experiment["metadata"]["uid"], create(experiment)["metadata"]["uid"]
    for stored in json.loads(text.replace(old_uid, uid))["items"]:
        if stored["kind"] == "Trial":
            create(stored)
        patch = json.dumps({"status": stored["status"]})
        target = f"{stored['kind']}.kubesweep.dev/{stored['metadata']['name']}"
        ns.kubectl("patch", target, "--subresource=status", "--type=merge", "-p", patch)
    (checkpoints,) = (STORED / "cluster" / name).iterdir()
    shutil.copytree(checkpoints, claim / checkpoints.name.replace(old_uid, uid))
    run("chmod", "-R", "a+rwX", claim)
    return checkpoints


@pytest.mark.testbed
def test_stored_sweeps_go_on_from_their_checkpoints(ns, claim):
    # As in an upgrade, the objects are there before the operator starts.
    scale("operator", 0)
    stored = {name: restore(ns, claim, name) for name in ("asha", "pbt")}
    before = {name: ns.trials(name) for name in stored}
    for name in stored:
        ns.edit(name, suspend=False)
    scale("operator", 2)

    for name, checkpoints in stored.items():
        after = ns.succeeded(name, timeout=300)
        assert ns.status(name).best.step == ns.experiment(name).spec.scheduler.max_steps
        check_continued(
            before[name],
            after,
            stored_checkpoints=checkpoints,
            checkpoint_of=lambda trial: claim / trial.status.checkpoint,
        )
