"""Whatever a trainer prints or writes, the readers give a sound report."""

from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from kubesweep_sidecar.collector import Collector
from kubesweep_sidecar.message import fit
from kubesweep_sidecar.pod import parse_termination_message
from kubesweep_sidecar.protocol import Reading, Report
from kubesweep_sidecar.reading.reader import read_steps
from kubesweep_sidecar.spool import Spool
from kubesweep_sidecar.wire import encode
from tests.sidecar.test_files import record

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

WORDS = ["loss", "acc", "test", "Epoch", "25", "1e999", "nan", "tensor(", "\x1b[1m", *"=:,;.-e01%/[]{}()'\"\r\n\b\0İ٣"]
PHRASES = [
    " ",
    "loss=",
    "Epoch ",
    "val ",
    "best ",
    "loss,Epoch\n",
    "50%|# | 1/2 [",
    "100%|##| 2/2 [",
    "est iteration:\n",
    "fold 1 ",
    "Epoch  loss\n",
    " | ",
    " (0.5)",
    " -> ",
    "[3]\t",
]
NOISE = st.lists(st.sampled_from([word.encode() for word in WORDS + PHRASES]) | st.binary(max_size=3), max_size=80)
READINGS = st.builds(
    Reading,
    objective=st.just("loss"),
    step=st.sampled_from([None, "Epoch"]),
    keeps_best=st.booleans(),
    first_step=st.integers(0, 1),
    extra=st.just(("acc",)),
    holdout=st.sampled_from([None, "test"]),
    patterns=st.sampled_from(
        [(), (), (r"(\w*)=?(\S*)",), (r"(?P<step>\S)?(?P<value>.*)",), (r"(a)|(\d)",), (r"loss=(\S+)",)]
    ),
)


def assert_sound(collector, reading):
    report = Report(trial="tune-1", attempt=1, sequence=1, progress=collector.progress())
    assert all(before[0] < after[0] for before, after in pairwise(report.progress.curve))
    assert parse_termination_message(encode(report).decode()) == report
    assert len(encode(fit(report, reading, 600))) <= 600


@seeded
@given(READINGS, NOISE, st.booleans())
def test_any_output(reading, pieces, killed):
    collector = Collector(reading)
    collector.feed(b"".join(pieces))
    collector.close(killed=killed)
    assert_sound(collector, reading)


@seeded
@given(NOISE, st.sampled_from(["m.csv", "m.txt"]))
def test_any_file_however_it_is_cut_up(pieces, name):
    reading = Reading(objective="loss", step="Epoch", file=name)
    assert repr(read_steps(reading, pieces)[0]) == repr(read_steps(reading, [b"".join(pieces)])[0])


@seeded
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 255)), max_size=4), st.integers(0, 200))
def test_any_damage_to_an_event_file(tmp_path_factory, damage, length):
    data = bytearray(b"".join(record(step, "loss", simple_value=0.5) for step in range(1, 5)))
    for position, byte in damage:
        data[position] = byte
    folder = tmp_path_factory.mktemp("events")
    (folder / "tfevents").write_bytes(data[:length])
    reading = Reading(objective="loss", tensorboard=str(folder))
    collector = Collector(reading)
    collector.close()
    assert_sound(collector, reading)
    assert set(collector.progress().curve) <= {(step, 0.5) for step in range(1, 5)}


@seeded
@given(st.lists(st.tuples(st.integers(1, 2), st.binary(min_size=1, max_size=9)), max_size=9), st.integers(0, 99))
def test_a_spool_read_in_the_middle_of_a_write_loses_nothing(tmp_path_factory, frames, written):
    data = b"".join((len(chunk) << 8 | stream).to_bytes(4, "little") + chunk for stream, chunk in frames)
    folder = tmp_path_factory.mktemp("spool")
    spool, pieces = Spool(folder, "t.1"), []
    for content in (data[:written], data):
        (folder / "t.1.0.spool").write_bytes(content)
        pieces += spool.read()
    assert [(s, byte) for s, chunk in pieces for byte in chunk] == [(s, byte) for s, chunk in frames for byte in chunk]


ODD_LINES = [
    "saving",
    "Epoch 3",
    "loss=1,5",
    "loss=1 loss=2",
    "val loss: 3",
    "loss=nan",
    "acc=4",
    "Best Epoch 1 loss=0",
    "Epoch 1 loss=0",
    "Epoch 20 aux loss=0",
    "Fold 2",
    "Loading best.pt",
    "Epoch  loss  acc",
]


@seeded
@given(READINGS, st.dictionaries(st.integers(0, 59), st.sampled_from(ODD_LINES), max_size=2), st.integers(1, 3))
def test_a_dense_block_reads_the_same_as_its_lines_one_by_one(reading, odd, repeats):
    lines = [odd.get(index, f"Epoch {index // repeats} loss={index % 7}").encode() + b"\n" for index in range(60)]
    assert repr(read_steps(reading, [b"".join(lines)])[0]) == repr(read_steps(reading, lines)[0])
    whole, one_by_one = Collector(reading), Collector(reading)
    whole.feed(b"".join(lines))
    for line in lines:
        one_by_one.feed(line)
    assert whole.progress() == one_by_one.progress()
