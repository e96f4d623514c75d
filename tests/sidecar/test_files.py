"""`metrics.file` and `metrics.tensorboard`, while they are being written."""

import os
import struct
import time

import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from kubesweep_sidecar.collector import Collector
from kubesweep_sidecar.protocol import Reading
from kubesweep_sidecar.reading.reader import read_steps


def curves_while_writing(path, contents, **settings):
    """The curve after each new content of the file, and at the end."""
    collector = Collector(Reading(objective="loss", file=str(path), **settings))
    curves = []
    for content in contents:
        path.write_bytes(content.encode())
        collector.poll()
        curves.append(dict(collector.progress().curve))
    collector.close()
    return [*curves, dict(collector.progress().curve)]


TABLES = {
    "plain": "epoch,loss\n1,0.5\n2,0.25\n",
    "saved by a spreadsheet": '\ufeff"epoch";"loss"\r\n1;"0.5"\r\n2;0.25',
    "tabs and a comment": "# run 1\nepoch\tloss\n1\t0.5\n\n2\t0.25\n",
    "padded": "  epoch,   loss\n      1,    0.5\n      2,   0.25\n",
    "empty cells": "epoch,loss,lr\n1,,3\n,0.5,\n2,NA,3\n2,0.25,\n",
    "a quoted comma and a tensor": 'note,epoch,loss\n"a,b",1,0.5\n,2,"tensor(0.25, device=0)"\n',
    "a title above semicolons": "Résultats, essai 3\nsep=;\nepoch;loss\n1;0.5\n2;0.25\n",
    "a byte-order mark before a comment": "\ufeff# a, b; c; d\nepoch,loss\n1,0.5\n2,0.25\n",
    "other scripts": "epoch,備考,loss\n1,naïve\u2028تجربة,0.5\n2,é\x85,0.25\n",
    "cells of several lines": 'epoch,sample,loss\r\n1,"a,\r\n\r\n# b ""c""",0.5\r\n2,5" disk,0.25\r\n',
    "a second header": "epoch,loss\n1,0.5\nloss,epoch\n0.25,2\n",
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_as_people_save_it(table):
    steps = read_steps(Reading(objective="loss", step="epoch", file="log.CSV"), [table.encode()])

    assert steps == ([(1, {"loss": 0.5}), (2, {"loss": 0.25})], {})


LOGS = {
    "from Windows": ('\ufeff{"loss": 0.5, "ema": {"loss": 9}}\r\n{"loss": "0.25"}\r\n'.encode(), ()),
    "a byte-order mark before an anchored pattern": ("\ufeffL 0.5\r\nL 0.25".encode(), (r"^L (\S+)$",)),
    "in Latin-1": ("époque finie; loss=0.5\nà côté: loss = 0.25\n".encode("latin-1"), ()),
    "in Chinese": ("第1轮 loss\uff1a0.5\uff0c完成\n第2轮 loss\uff1a 0.25。\n".encode(), ()),
    "through a terminal": (b"loss=0.5\r\r\nloss=0.25\r", ()),
}


@pytest.mark.parametrize(("log", "patterns"), LOGS.values(), ids=LOGS)
def test_a_log_as_people_save_it(log, patterns):
    steps = read_steps(Reading(objective="loss", patterns=patterns), [log])

    assert steps == ([(1, {"loss": 0.5}), (2, {"loss": 0.25})], {})


@pytest.mark.parametrize(
    ("table", "words"), [("Epoch,Loss\n1,0.5\n", "name one of Epoch, Loss"), ('a,loss\n"b,0.5\n', "never closed")]
)
def test_a_table_that_gives_nothing_says_why(table, words):
    steps, warnings = read_steps(Reading(objective="loss", file="m.csv"), [table.encode()])

    assert not steps
    assert words in next(iter(warnings.values()))


@pytest.mark.parametrize(
    ("table", "kind"), [("a;loss\n1;0,93\n", "UnreadableNumber"), ("a,loss\n1,0,93\n", "RaggedRow")]
)
def test_a_decimal_comma_is_never_misread(tmp_path, table, kind):
    (tmp_path / "m.csv").write_text(table)
    collector = Collector(Reading(objective="loss", file=str(tmp_path / "m.csv")))
    collector.close()
    assert (collector.progress().curve, list(collector.progress().warnings)) == ((), [kind])


def test_half_a_row_waits_for_the_rest(tmp_path):
    assert curves_while_writing(tmp_path / "m.jsonl", ['{"loss": 0.2', '{"loss": 0.25}\n']) == [
        {},
        {1: 0.25},
        {1: 0.25},
    ]


def test_a_table_written_again_with_a_new_column_counts_once(tmp_path):
    contents = ["loss\n5\n4\n", "", "acc,loss\n,5\n,4\n1,3\n"]
    assert curves_while_writing(tmp_path / "m.csv", contents)[1:3] == [{1: 5, 2: 4}, {1: 5, 2: 4, 3: 3}]


def test_a_file_that_holds_only_the_latest_result(tmp_path):
    assert curves_while_writing(tmp_path / "m.json", ['{"loss": 5}', '{"loss": 4}'])[-1] == {1: 5, 2: 4}


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda _: None], ids=["pipe", "folder", "missing"])
def test_a_metrics_path_that_is_not_a_file_is_reported(tmp_path, make):
    make(tmp_path / "m")
    collector = Collector(Reading(objective="loss", file=str(tmp_path / "m")))
    collector.close()
    assert str(tmp_path / "m") in collector.progress().warnings["UnreadableFile"]


def record(step, tag, **value):
    event = Event(step=step, wall_time=step, summary={"value": [{"tag": tag, **value}]}).SerializeToString()
    length = struct.pack("<Q", len(event))
    return length + struct.pack("<I", masked_crc32c(length)) + event + struct.pack("<I", masked_crc32c(event))


def append(folder, data):
    folder.mkdir(exist_ok=True)
    with (folder / "events.out.tfevents.1.host").open("ab") as file:
        file.write(data)


def test_events_are_read_as_they_arrive(tmp_path):
    collector = Collector(Reading(objective="loss", tensorboard=str(tmp_path)))
    image = record(10, "loss", image={"encoded_image_string": bytes(70_000)})
    tensor = record(20, "loss", tensor={"dtype": 1, "tensor_content": struct.pack("<f", 0.2)})
    append(
        tmp_path, record(10, "loss", simple_value=0.1) + record(10, "val_loss", simple_value=9) + image + tensor[:20]
    )
    collector.poll()
    assert collector.progress().curve == ((10, 0.1),)
    append(tmp_path, tensor[20:])
    collector.poll()
    assert (collector.progress().curve, collector.progress().warnings) == (((10, 0.1), (20, 0.2)), {})


def test_an_epoch_that_is_logged_after_its_metric_still_counts_for_it(tmp_path):
    collector = Collector(Reading(objective="loss", step="epoch", tensorboard=str(tmp_path)))
    for step, tag, value in [(50, "loss", 5), (50, "epoch", 1), (100, "loss", 4), (100, "epoch", 2)]:
        append(tmp_path, record(step, tag, simple_value=value))
        collector.poll()
    assert collector.progress().curve == ((1, 5), (2, 4))


@pytest.mark.parametrize(
    ("objective", "curve", "warnings"), [("validation/loss", ((1, 2),), []), ("loss", (), ["AmbiguousName"])]
)
def test_one_tag_in_two_folders(tmp_path, objective, curve, warnings):
    append(tmp_path / "train", record(1, "loss", simple_value=1))
    append(tmp_path / "validation", record(1, "loss", simple_value=2))
    collector = Collector(Reading(objective=objective, tensorboard=str(tmp_path)))
    collector.close()
    assert (collector.progress().curve, list(collector.progress().warnings)) == (curve, warnings)


def test_a_damaged_event_file_keeps_what_came_before(tmp_path):
    append(tmp_path, record(1, "loss", simple_value=1) + b"\xff" * 40)
    collector = Collector(Reading(objective="loss", tensorboard=str(tmp_path)))
    collector.close()
    assert (collector.progress().curve, list(collector.progress().warnings)) == (((1, 1),), ["UnreadableFile"])


def attempt(path, mark, write, *, name=None):
    """One resumed attempt at step 2, whose trainer has written before the reader first looks."""
    started_at = time.time()
    write(path)
    reading = Reading(objective="loss", file=name or str(path), file_mark=mark, counted_steps=2)
    collector = Collector(reading, restored=mark is not None, started_at=started_at)
    collector.close()
    return collector.progress()


def appending(text):
    return lambda path: path.write_text(path.read_text() + text)


RESUMES = {
    "appends": (appending("loss=3\n"), ((3, 3),)),
    "starts the file again": (lambda path: path.write_text("loss=3\nloss=2\nloss=1\n"), ((3, 3), (4, 2), (5, 1))),
    "writes the same again": (lambda path: path.write_text("loss=5\nloss=4\n"), ((3, 5), (4, 4))),
    "writes nothing": (lambda path: os.utime(path, (1, 1)), ()),
}


@pytest.mark.parametrize(("write", "curve"), RESUMES.values(), ids=RESUMES)
def test_a_resumed_attempt_reads_only_its_own_rows(tmp_path, write, curve):
    first = attempt(tmp_path / "m.txt", None, lambda path: path.write_text("loss=5\nloss=4\n"))
    assert attempt(tmp_path / "m.txt", first.file_mark, write).curve == curve


def test_a_trial_that_starts_at_once_does_not_read_the_file_of_the_one_before(tmp_path):
    # On a busy machine, one pair may lie further apart than a tick of the file system's clock.
    for _ in range(10):
        first = attempt(tmp_path / "m.txt", None, lambda path: path.write_text("loss=5\n"))
        second = attempt(tmp_path / "m.txt", None, lambda _: None)
        assert (first.curve, second.curve) == (((1, 5),), ())


def test_of_the_files_that_match_the_one_this_attempt_wrote_is_read(tmp_path):
    for version, loss in (("version_9", 5), ("version_10", 4)):
        (tmp_path / "run[1]" / version).mkdir(parents=True)
        (tmp_path / "run[1]" / version / "m.txt").write_text(f"loss={loss}\n")
    old, name = tmp_path / "run[1]/version_9/m.txt", f"{tmp_path}/run[1]/**/m.txt"

    progress = attempt(old, None, lambda path: os.utime(path, (1, 1)), name=name)
    assert (progress.curve, progress.warnings) == (((1, 4),), {})
    both = attempt(tmp_path, None, lambda top: [path.touch() for path in top.rglob("m.txt")], name=name)
    assert "SeveralFiles" in both.warnings


def test_a_resumed_attempt_skips_earlier_events(tmp_path):
    for version, step in (("version_0", 10), ("version_1", 20)):
        append(tmp_path / version, record(step, "loss", simple_value=1))
    collector = Collector(Reading(objective="loss", tensorboard=str(tmp_path)), restored=True, started_at=15)
    collector.close()
    assert (collector.progress().curve, collector.progress().warnings) == (((20, 1),), {})
