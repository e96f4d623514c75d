"""Optuna and Ray Tune. Both load the data once, call the job as a function, and save no checkpoints."""

import os
import pickle
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from benchmarks.contest.rules import BATCH_SIZES, RANGES, REDUCTION_FACTOR


@cache
def loaded(run):
    # Imported here so that Ray's driver does not spend seconds on PyTorch, which only its actors need.
    from benchmarks.contest.train import load_data, train

    data = load_data(run.data, run.contest.train_images, run.contest.validation_images)
    return partial(train, data=data, epochs=run.contest.epochs, seed=run.seed)


def suggest(trial):
    for name, (low, high, log) in RANGES.items():
        trial.suggest_float(name, low, high, log=log)
    trial.suggest_categorical("batch_size", BATCH_SIZES)


def run_optuna(run):
    import optuna

    def objective(trial):
        suggest(trial)
        for epoch, error in loaded(run)(trial.params):
            trial.report(error, epoch)
            if epoch < run.contest.epochs and trial.should_prune():
                raise optuna.TrialPruned
        return error

    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION_FACTOR)
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=run.seed), pruner=pruner).optimize(objective)


def keep_ray_on_loopback(home):
    # Even with usage statistics off, Ray asks three clouds' metadata services unless this file exists.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HOME=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        # Otherwise Ray replaces 127.0.0.1 with the address from which it would reach a public DNS server.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )


def ray_trainable(config, run):
    from ray import tune

    # By name, so that the data stays loaded in a reused actor.
    from benchmarks.contest.peers import loaded

    for epoch, error in loaded(run)(config):
        tune.report({"epoch": epoch, "val_error": error})


def run_ray(run):
    keep_ray_on_loopback(run.folder)
    # No TensorBoard, CSV or JSON logs, and trials at the same priority as every other tuner's.
    os.environ.update({"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "RAY_worker_niceness": "0"})

    import ray
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    ray.init(
        address="local",
        num_cpus=run.trials_at_once,
        num_gpus=int(run.gpu),
        include_dashboard=False,
        log_to_driver=False,
        object_store_memory=200_000_000,
        _node_ip_address="127.0.0.1",
        # A socket's path has at most 107 bytes, so this cannot be in the run's folder.
        _temp_dir=str(Path(tempfile.gettempdir(), "contest-ray")),
    )
    resources = {"cpu": 1, "gpu": 100 // run.trials_at_once / 100 if run.gpu else 0}
    settings = tune.TuneConfig(
        metric="val_error",
        mode="min",
        num_samples=-1,
        reuse_actors=True,
        max_concurrent_trials=run.trials_at_once,
        search_alg=OptunaSearch(suggest, metric="val_error", mode="min", seed=run.seed),
        scheduler=tune.schedulers.ASHAScheduler(
            time_attr="epoch", max_t=run.contest.epochs, grace_period=1, reduction_factor=REDUCTION_FACTOR
        ),
    )
    trainable = tune.with_resources(partial(ray_trainable, run=run), resources)
    storage = tune.RunConfig(name="contest", storage_path=str(run.folder), verbose=0)
    tune.Tuner(trainable, tune_config=settings, run_config=storage).fit()


if __name__ == "__main__":
    {"optuna": run_optuna, "ray": run_ray}[sys.argv[1]](pickle.loads(Path(sys.argv[2]).read_bytes()))
