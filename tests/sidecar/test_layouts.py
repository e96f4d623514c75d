"""A line is read the same whatever lines came before it, though their layouts are reused."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.counters import StepFinder
from kubesweep_sidecar.reading.labels import Name
from kubesweep_sidecar.reading.layouts import Layouts

LABELS = [
    "loss",
    "val loss",
    "best loss",
    "top-1 acc",
    "top-5 acc",
    "epoch",
    "best epoch",
    "step",
    "lr",
    "time",
    "AP@0.5",
]
FORMS = ["{}=#", "{}: #", "'{}': #", "'{}': '#'", "{}=-#", "{}: #e-05", "{} #", "{}: # (#)", "{}=# -> #", "{}: # B"]
OTHERS = ["fold 2", "[valid]", "[rank 0]", "Epoch 3/10", "new best", "{", "}", "é", "acc=None", "acc=1,5", "[3]\t"]
PARTS = st.builds(str.format, st.sampled_from(FORMS), st.sampled_from(LABELS)) | st.sampled_from(OTHERS)
TEMPLATES = st.builds(str.join, st.sampled_from([" ", ", ", " - "]), st.lists(PARTS, min_size=2, max_size=7))
DECIMALS = st.builds("{:.{}f}".format, st.floats(0, 2000), st.integers(1, 17))


def layouts(step="epoch"):
    names = [Name("loss"), Name("acc"), Name("AP@0.5")]
    return Layouts(Reading(objective="loss", step=step), names, step and StepFinder(step))


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(TEMPLATES, st.sampled_from([None, "epoch", "step"]), st.data())
def test_a_reused_layout_is_the_one_that_parsing_gives(template, step, data):
    reused = layouts(step)
    for rank in "15":
        first, *rest = template.replace("top-1", f"top-{rank}").split("#")
        line = first + "".join(data.draw(DECIMALS) + text for text in rest) + "\n"

        assert reused.of(line) == layouts(step).of(line)


def test_lines_that_differ_in_the_lengths_of_their_decimals_are_parsed_once(monkeypatch):
    reused = layouts()
    reused.of("{'lr': 1.25e-05, 'loss': 0.5, 'epoch': 0.25}\n")
    monkeypatch.delattr(Layouts, "_parse")

    layout = reused.of(line := "{'lr': 9.5e-06, 'loss': 12.0625, 'epoch': 1.5}\n")

    assert line[slice(*layout.candidates["loss"][0].field.number)] == "12.0625"
    assert line[slice(*layout.step)] == "1.5"
