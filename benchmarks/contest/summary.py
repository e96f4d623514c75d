"""The tables and the figure of docs/contest.md, from the runs in a folder."""

import json
import math
from collections import defaultdict
from statistics import mean, median

from benchmarks.contest.scoring import Score, median_error_at, read_epochs, seconds_to_reach

LABELS = {
    "optuna": "Optuna",
    "ray": "Ray Tune",
    "kubesweep": "kubesweep",
    "kubesweep-half": "kubesweep, given half the time",
    "kubesweep-pods": "kubesweep in pods",
}


def load_runs(folder, contest):
    """For each tuner, a list of (result, score) in order of seed."""
    runs = defaultdict(list)
    for path in folder.glob("*/result.json"):
        result = json.loads(path.read_text())
        seconds = contest.seconds_for(result["tuner"])
        epochs = read_epochs(path.with_name("epochs.jsonl"), began=result["began"], seconds=seconds)
        runs[result["tuner"]].append((result, Score(epochs, contest.epochs)))
    return {tuner: sorted(runs[tuner], key=lambda run: run[0]["seed"]) for tuner in LABELS if tuner in runs}


def shown(value, form):
    return format(value, form) if math.isfinite(value) else "none"


def print_table(rows):
    header = list(rows[0])
    for cells in (header, ["---"] * len(header), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print()


def errors(runs, contest, rays_error):
    scores = [score for _, score in runs]
    return {
        "Median error": shown(median_error_at(scores), ".4f"),
        "At half time": shown(median_error_at(scores, contest.seconds / 2), ".4f"),
        "Seconds to Ray Tune's error": shown(seconds_to_reach(scores, rays_error), ".0f"),
        "By seed": ", ".join(f"{result['seed']}: {shown(score.error_at(), '.4f')}" for result, score in runs),
    }


def work(runs):
    scores = [score for _, score in runs if score.epochs]
    shares = [score.training_seconds / score.held_seconds for score in scores]
    return {
        "First epoch starts, s": f"{median(score.epochs[0].began for score in scores):.1f}",
        "Epoch, s": f"{median(epoch.ended - epoch.began for score in scores for epoch in score.epochs):.2f}",
        "Epochs": f"{mean(len(score.epochs) for score in scores):.1f}",
        "Repeated": f"{mean(score.repeated_epochs for score in scores):.1f}",
        "Configurations": f"{mean(score.configurations for score in scores):.1f}",
        "Fully trained": f"{mean(len(score.fully_trained) for score in scores):.1f}",
        "Training share": f"{mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})",
        "Least share of a core": f"{min(result['processor'] / result['wall'] for result, _ in runs):.1%}",
    }


def accounts(runs):
    parts = ("starting", "training", "idle", "lost")
    own = {part: mean(result["trial_seconds"].get(part, 0) for result, _ in runs) for part in parts}
    held = sum(own.values()) - mean(result["first_start"] for result, _ in runs)
    return {f"Status: {part}, s": f"{seconds:.1f}" for part, seconds in own.items()} | {
        "Status: training share": f"{own['training'] / held:.1%}",
        "Job's clock: training, s": f"{mean(score.training_seconds for _, score in runs):.1f}",
    }


def print_summary(runs, contest):
    print("On:", ", ".join({result["device"] for each in runs.values() for result, _ in each}), end="\n\n")
    rays_error = median_error_at([score for _, score in runs["ray"]]) if "ray" in runs else math.inf
    print_table([{"Tuner": LABELS[tuner]} | errors(each, contest, rays_error) for tuner, each in runs.items()])
    print_table([{"Tuner": LABELS[tuner]} | work(each) for tuner, each in runs.items()])
    if ours := {tuner: each for tuner, each in runs.items() if "trial_seconds" in each[0][0]}:
        print_table([{"Tuner": LABELS[tuner]} | accounts(each) for tuner, each in ours.items()])


def draw(runs, contest, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for tuner, each in runs.items():
        scores = [score for _, score in each]
        moments = sorted(epoch.ended for score in scores for epoch in score.fully_trained)
        moments.append(contest.seconds_for(tuner))
        axes.step(moments, [median_error_at(scores, moment) for moment in moments], where="post", label=LABELS[tuner])
    axes.axvline(contest.seconds / 2, color="grey", linestyle=":")
    axes.set(xlim=(0, contest.seconds), xlabel="Seconds, with start-up", ylabel="Best fully trained error, median")
    # A diverged first trial would flatten everything else.
    best = min(score.error_at() for each in runs.values() for _, score in each)
    axes.set_ylim(best, 1.75 * best)
    axes.legend(loc="upper right")
    figure.savefig(path, dpi=110)
