"""Reads an export back with TensorBoard's own code."""

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData


def read_run(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()


def scalars(run, tag):
    return [(event.step, round(event.value, 4)) for event in run.Scalars(tag)]


def hparams(run, kind):
    return getattr(HParamsPluginData.FromString(run.PluginTagToContent("hparams")[f"_hparams_/{kind}"]), kind)


def configuration(run):
    values = hparams(run, "session_start_info").hparams
    return {name: getattr(value, value.WhichOneof("kind")) for name, value in values.items()}
