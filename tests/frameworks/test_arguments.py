"""Hydra, OmegaConf and torchrun get what they expect from `kubesweep run`."""

import json

import kubesweep
from kubesweep_operator.backends.local.folder import log_path
from tests.frameworks.environment import VARIABLES, VENV
from tests.manifests import choices, experiment

HYDRA = """
import json
import hydra
from omegaconf import OmegaConf

@hydra.main(version_base=None, config_name="config")
def main(config):
    print(json.dumps(OmegaConf.to_container(config, resolve=True)))
    print("loss=1")

main()
"""
# Each trial holds its port until the other has joined its own group, so two trials on one port cannot both finish.
TORCH = """
import os, pathlib, sys, time
import torch.distributed as dist

dist.init_process_group("gloo")
folder = pathlib.Path(sys.argv[1])
(folder / f"port-{os.environ['MASTER_PORT']}").touch()
deadline = time.monotonic() + 120
while len(list(folder.glob("port-*"))) < 2:
    assert time.monotonic() < deadline
    time.sleep(0.05)
print(f"loss={os.environ['MASTER_PORT']}")
dist.destroy_process_group()
"""


def run(tmp_path, program, script, *args, env=(), **spec):
    (tmp_path / "train.py").write_text(script)
    trainer = {
        "command": [str(VENV / "bin" / program), str(tmp_path / "train.py"), *args],
        "env": [{"name": name, "value": value} for name, value in (VARIABLES | dict(env)).items()],
    }
    sweep = kubesweep.run(experiment(container=trainer, **spec), tmp_path / "sweep", progress=False)
    assert {trial.status.phase for trial in sweep.trials} == {"Succeeded"}, sweep.experiment.status.message
    return sweep.trials


def test_hydra_reads_overrides_and_a_config_folder_with_their_types(tmp_path):
    space = [
        {"name": "lr", "type": "float", "min": 1e-5, "max": 1e-5},
        {"name": "dropout", "type": "float", "min": 0, "max": 0},
        choices("note", "no: 'a' # b"),
        choices("sizes", "64 32") | {"passAs": "list"},
        choices("deep", False, True),
        choices("backbone", "large") | {"when": {"parameter": "deep", "in": [True]}},
    ]
    files = {
        "config.yaml": "defaults: [_self_, {model/backbone: small}]\nlr: ${params.lr}\nnote: ${params.note}\n"
        "name: ${note}-${params.dropout}\n",
        "model/backbone/small.yaml": "depth: 1",
        "model/backbone/large.yaml": "depth: 9",
    }
    args = ["--config-path=${trial.dir}", "hydra.run.dir=${trial.dir}", "model/backbone=${params.backbone}"]
    args += ["+dropout=${params.dropout}", "+rate=${params.lr}", "+sizes=${params.sizes}"]
    trials = run(tmp_path, "python", HYDRA, *args, parameters=space, trial={"files": files})

    for trial, depth in zip(trials, (1, 9), strict=True):
        expected = {
            "lr": 1e-5,
            "note": "no: 'a' # b",
            "name": "no: 'a' # b-0.0",
            "model": {"backbone": {"depth": depth}},
        }
        expected |= {"dropout": 0.0, "rate": 1e-5, "sizes": [64, 32]}
        assert log_path(tmp_path / "sweep", trial.name).read_text().splitlines()[0] == json.dumps(expected)


def test_two_trials_under_torchrun_have_a_port_each(tmp_path):
    trials = run(tmp_path, "torchrun", TORCH, str(tmp_path), parameters=[choices("x", 1, 2)], parallelism=2)

    assert len({trial.status.objective for trial in trials}) == 2


def test_two_trials_that_start_a_process_group_themselves_have_a_port_each(tmp_path):
    env = {"MASTER_ADDR": "127.0.0.1", "RANK": "0", "WORLD_SIZE": "1"}
    trials = run(tmp_path, "python", TORCH, str(tmp_path), env=env, parameters=[choices("x", 1, 2)], parallelism=2)

    assert len({trial.status.objective for trial in trials}) == 2
