"""Short ways to write specs, histories and questions."""

from benchmarks.search.cluster import Cluster
from kubesweep_api.suggestion import Question, SearchSpec, TrialRecord
from kubesweep_suggestion.search import Search


def real(name, low=0, high=1, **more):
    return {"name": name, "type": "float", "min": low, "max": high, **more}


def whole(name, low, high, **more):
    return {"name": name, "type": "int", "min": low, "max": high, **more}


def choice(name, *values, **more):
    return {"name": name, "type": "categorical", "values": values, **more}


def when(parameter, *values):
    return {"parameter": parameter, "in": values}


def spec_of(*parameters, algorithm="random", seed=0, settings=None, trials=None, direction="minimize", **more):
    return SearchSpec(
        direction=direction,
        parameters=parameters or [real("x")],
        algorithm={"name": algorithm, "seed": seed, "settings": settings},
        budget={"trials": trials},
        **more,
    )


def trial(number, phase, curve=(), steps=None, parameters=None, **more):
    """`curve` maps steps to scores."""
    parameters = parameters or {"x": number / 1000}
    return TrialRecord(
        number=number, phase=phase, parameters=parameters, curve=tuple(dict(curve).items()), steps=steps, **more
    )


def ask(spec, records=(), slots=1, new_trials=1000):
    """The answer of a search that has just heard of the whole history."""
    search = Search(spec)
    search.observe(records)
    number = max((record.number for record in records), default=0) + 1
    return search.decide(Question(slots=slots, new_trials=new_trials, next_number=number))


def first(count, spec):
    return [start.parameters for start in ask(spec, slots=count).decisions]


def actions(answer):
    """Each decision as (action, trial, steps), with None for what it lacks."""
    return [(d.action, getattr(d, "trial", None), getattr(d, "steps", None)) for d in answer.decisions]


def sweep(spec, loss):
    """The records of a whole sweep, in which a trial reports `loss(parameters)`, plus a term that fades."""
    full = spec.scheduler.max_steps or 1
    return Cluster(spec, lambda _, parameters, step, __: loss(parameters) + 1 / step - 1 / full).run().records


def best(records):
    return min((record for record in records if record.phase == "Succeeded"), key=lambda record: record.curve[-1][1])
