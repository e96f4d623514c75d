"""kubesweep replaces only files that it made or was asked to write, and a second run deletes nothing."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kubesweep import load
from tests.client.support import EXPORT, FIXTURES, kubesweep, sweep_over, write

OWN_FILES = ("checkpoints/best.pt", "logs/monday.log", "trials/notes.txt", "stop/words", "trials.csv", "lock")


def make(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(f"my {name}")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.parametrize("name", [*OWN_FILES, "train.py", "sweep.db"])
def test_a_folder_with_other_files_and_no_sweep_is_refused_unchanged(name):
    make("mine", name)
    before = contents("mine")
    result = kubesweep("run", write(sweep_over([1], "exit 1")), "--dir", "mine")

    assert (result.exit_code, contents("mine")) == (2, before)
    assert result.stderr.startswith("mine ")


def test_another_programs_database_is_not_taken_for_a_sweep():
    Path("mine").mkdir()
    with closing(sqlite3.connect("mine/sweep.db")) as database:
        database.execute("CREATE TABLE trials (id)")
    before = contents("mine")
    result = kubesweep("run", write(sweep_over([1], "echo loss=1")), "--dir", "mine")

    assert (result.exit_code, contents("mine")) == (2, before)
    assert "holds other files (sweep.db) and no sweep; give --dir a new or empty folder" in result.stderr


def test_a_new_disk_and_a_run_that_was_killed_at_once_count_as_empty():
    Path("disk/lost+found").mkdir(parents=True)
    Path("disk/lock").touch()
    Path("disk/sweep.db").touch()

    assert kubesweep("run", write(sweep_over([1], "echo loss=1")), "--dir", "disk").exit_code == 0


def test_starting_again_keeps_the_failed_run_and_the_users_files():
    script = 'cd "$KUBESWEEP_CHECKPOINT_DIR"; [ ! -e weights ] || exit 9; touch weights; echo tried; cd -; cat score'
    write(sweep_over([1], script, checkpoints={"claimName": "unused"}))
    assert kubesweep("run", "sweep.yaml", "--dir", "out").exit_code == 1
    mine = [name for name in OWN_FILES if "/" in name]
    make("out", *mine)
    assert "It is now in out/failed-1" in kubesweep("run", "sweep.yaml", "--dir", "out").stdout
    Path("score").write_text("loss=1")

    assert kubesweep("run", "sweep.yaml", "--dir", "out").exit_code == 0
    assert [Path("out", name).read_text() for name in mine] == [f"my {name}" for name in mine]
    for folder in ("out/failed-1", "out/failed-2"):
        (trial,) = load(folder).trials
        assert trial.status.attempts[-1].exit_code == 1
        assert Path(trial.status.checkpoint, "weights").relative_to(Path(folder).resolve())
        assert Path(trial.status.checkpoint, "weights").exists()
        assert kubesweep("logs", folder, "1").stdout.count("tried") == 1


@pytest.mark.parametrize("name", ["sweep.db", "logs/stored-1.log"])
@pytest.mark.parametrize("command", [("export", "--format", "csv"), ("report",)])
def test_no_output_replaces_a_runs_data(command, name):
    shutil.copytree(FIXTURES / "run-folder-1", "run")
    before = contents("run")
    result = kubesweep(*command, "run", "--to", f"run/{name}")

    assert (result.exit_code, contents("run")) == (2, before)


@pytest.mark.parametrize("command", [("export", "--format", "csv"), ("report",)])
def test_no_output_replaces_the_export_that_it_is_made_from(command):
    shutil.copy(EXPORT, "only.json")

    assert kubesweep(*command, "only.json", "--to", "./only.json").exit_code == 2
    assert Path("only.json").read_bytes() == EXPORT.read_bytes()


def test_a_report_without_a_path_replaces_only_an_earlier_report():
    page = Path(f"{load(EXPORT).experiment.name}.html")
    assert [kubesweep("report", EXPORT).exit_code for _ in range(2)] == [0, 0]
    page.write_text("my page")

    assert "not a kubesweep report" in kubesweep("report", EXPORT).stderr
    assert page.read_text() == "my page"


def test_a_replaced_file_keeps_its_permissions():
    Path("private.csv").touch(0o600)
    kubesweep("export", EXPORT, "--to", "private.csv")

    assert Path("private.csv").stat().st_mode & 0o777 == 0o600
    assert Path("private.csv").read_text().startswith("trial,")
