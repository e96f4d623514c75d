"""The best configuration, ready to train outside a sweep."""

import shlex

from kubesweep.errors import InputError
from kubesweep.sweep import Sweep
from kubesweep.targets.base import trial_named
from kubesweep_api.base import Json
from kubesweep_api.trial import Trial
from kubesweep_operator.backends.local.command import command_of
from kubesweep_operator.specs.render import UNBUFFERED, standalone_template


def best_trial(sweep: Sweep) -> Trial:
    if sweep.best is None:
        raise InputError(f"{sweep.experiment.name} has no trial with a result; `kubesweep status` says why")
    return trial_named(sweep, sweep.best.trial)


def winner_pod(sweep: Sweep) -> Json:
    """A Pod that trains the best configuration in full, with none of kubesweep's containers."""
    experiment = sweep.experiment
    template = standalone_template(experiment, best_trial(sweep))
    metadata = template.get("metadata", {}) | {"name": f"{experiment.name}-winner"}
    spec = template["spec"] | {"restartPolicy": "Never"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def winner_command(sweep: Sweep) -> str:
    """The same as a line for a POSIX shell. A script may read its parameters from the environment, so that is set."""
    spec = sweep.experiment.spec
    if not spec.trainer.get("command"):
        raise InputError(f"container {spec.trainer['name']!r} runs its image's entrypoint; ask for the pod instead")
    command = command_of(winner_pod(sweep)["spec"]["containers"][spec.trainer_index])
    variables = [f"{name}={value}" for name, value in command.variables.items() if name != UNBUFFERED["name"]]
    return shlex.join(["env", *variables, *command.argv])


def ancestry(sweep: Sweep, trial: Trial) -> list[Trial]:
    """The trials whose checkpoints led to this one, oldest first, and itself. Under pbt, that is its schedule."""
    others, line = {each.name: each for each in sweep.trials}, [trial]
    while (parent := line[-1].spec.parent) and parent.trial in others:
        line.append(others.pop(parent.trial))
    return line[::-1]


def caveats(sweep: Sweep) -> list[str]:
    """Why training the best configuration once may not give its score."""
    experiment, notes = sweep.experiment, []
    if not sweep.ended:
        notes.append(f"{experiment.name} has not ended; this is from its best trial so far.")
    if best_trial(sweep).spec.parent:
        notes.append("The best trial's parameters changed as it trained; these are the last. The report has them all.")
    if experiment.spec.trial.nodes > 1:
        notes.append(f"A trial trained on {experiment.spec.trial.nodes} nodes; their rendezvous is not set up here.")
    return notes
