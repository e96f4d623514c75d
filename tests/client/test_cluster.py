"""The command against a stand-in for the API server, on loopback."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

import kubesweep as api
from kubesweep.results.page.registry import SweepRegistry
from kubesweep.targets import api_server
from kubesweep_api.names import EXPERIMENT_UID_LABEL
from tests.client.support import EXPORT, FIXTURES, kubesweep, rows_of, write

OURS = "/apis/kubesweep.dev/v1alpha1/namespaces/team"


class Cluster(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.experiment, *self.trials = json.loads(EXPORT.read_text())["items"]
        self.objects = {f"{OURS}/experiments/stored": self.experiment}
        self.objects |= {f"{OURS}/trials/{trial['metadata']['name']}": trial for trial in self.trials}
        self.patches = []
        # Each answers one request for the Experiment, before the real one does.
        self.interludes = []
        # What the cache has in place of the Trials.
        self.cached = None

    def answer(self, path, query):
        if path == f"{OURS}/experiments/stored" and self.interludes:
            return self.interludes.pop(0)
        if path in self.objects:
            return 200, self.objects[path]
        if not path.endswith(("/trials", "/experiments")):
            return 404, {"message": "not found"}
        items = [item for place, item in self.objects.items() if place.startswith(f"{path}/")]
        if self.cached is not None and query.get("resourceVersion") == "0":
            items = self.cached
        if "labelSelector" in query:
            label, _, value = query["labelSelector"].partition("=")
            items = [item for item in items if item["metadata"]["labels"][label] == value]
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        return 200, {"items": items[::-1][start:end], "metadata": {"continue": str(end)} if end < len(items) else {}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        if self.headers["Authorization"] != "Bearer let-me-in":
            return self.send(401, {"message": "Unauthorized"})
        return self.send(*self.server.answer(url.path, dict(parse_qsl(url.query))))

    def do_PATCH(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.patches.append((urlsplit(self.path).path, self.headers["Content-Type"], body))
        self.send(200, body)

    def send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(api_server, "PAGE_SIZE", 2)
    with Cluster() as server:
        contexts = {"work": {"user": "me", "namespace": "team"}, "bare": {"user": "me"}, "guest": {"user": "guest"}}
        kubeconfig = {
            "current-context": "work",
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "me", "user": {"token": "let-me-in"}}, {"name": "guest", "user": {}}],
            "contexts": [{"name": name, "context": {"cluster": "c"} | rest} for name, rest in contexts.items()],
        }
        write(kubeconfig, "kubeconfig")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_trials_are_paged_sorted_and_chosen_by_uid(cluster):
    namesake = cluster.trials[0] | {"metadata": {"name": "stored-9", "labels": {EXPERIMENT_UID_LABEL: "earlier"}}}
    cluster.objects[f"{OURS}/trials/stored-9"] = namesake
    rows = rows_of(kubesweep("export", "stored", "--format", "csv").stdout)
    assert [row["trial"] for row in rows] == ["stored-1", "stored-2", "stored-3"]
    assert "has no trial 'stored-9'" in kubesweep("stop", "stored", "stored-9").stderr
    assert "has no trial ''" in kubesweep("stop", "stored", "").stderr


def test_status_reads_the_cache_and_an_export_does_not(cluster):
    cluster.cached = json.loads(json.dumps(cluster.trials).replace("stored-", "cached-"))
    assert "cached-2" in kubesweep("status", "stored").stdout
    assert "cached-" not in kubesweep("export", "stored").stdout


@pytest.mark.parametrize("earlier", [[], [{"phase": "Running"}]])
def test_retry_finds_a_failure_that_the_cache_does_not_have_yet(cluster, earlier):
    *others, failed = cluster.trials
    cluster.cached = [*others, *(failed | {"status": status} for status in earlier)]
    assert api.retry("stored") == ["stored-3"]


def test_a_source_folder_of_the_same_name_does_not_hide_the_experiment(cluster, tmp_path):
    (tmp_path / "stored").mkdir()
    assert kubesweep("status", "stored").stdout.startswith("stored: Succeeded")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stord"], "no experiment 'stord' in namespace team; did you mean 'stored'?"),
        (["toy"], "A local run is named by its folder"),
        (["stored", "-n", "other"], "in namespace other; it has none"),
        (["stored", "--context", "bare"], "in namespace default"),
        (["stored", "--context", "guest"], "the cluster refused: Unauthorized"),
        (["stored", "--context", "absent"], "no usable cluster"),
    ],
)
def test_looking_in_the_wrong_place_is_explained(cluster, arguments, message):
    result = kubesweep("status", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_dashboard_offers_the_namespace_and_the_runs_here(cluster):
    shutil.copytree(FIXTURES / "run-folder-1", "sweeps/stored")
    registry = SweepRegistry([])
    assert list(registry.experiments()) == ["stored", "stored.local"]
    assert "its pod is gone" in registry.view("stored").log("3")
    assert registry.view("stored.local").log("3").startswith("no such dataset")
    assert list(SweepRegistry([], namespace="team").experiments()) == ["stored"]


def test_without_a_cluster_the_dashboard_offers_the_runs_here():
    assert SweepRegistry([]).experiments() == {}
    assert "no usable cluster" in kubesweep("dashboard", "-n", "team").stderr
    shutil.copytree(FIXTURES / "run-folder-1", "sweeps/stored")
    registry = SweepRegistry([])
    assert list(registry.experiments()) == ["stored.local"]
    assert "no usable cluster" in registry.problem


def test_status_shows_why_a_spec_that_cannot_be_read_failed(cluster):
    cluster.experiment["spec"]["parameters"][0]["values"] = [1, 1]
    cluster.experiment["status"] = {"phase": "Failed", "reason": "InvalidSpec", "message": "1 is listed twice"}
    assert kubesweep("status", "stored").stdout == "stored: Failed (InvalidSpec): 1 is listed twice\n"
    assert kubesweep("status", "stored", "--watch").exit_code == 1
    assert api.list_experiments() == []


def test_watching_outlasts_an_outage_and_a_status_from_before_an_edit(cluster):
    experiment = cluster.experiment
    waiting = experiment | {"status": {"phase": "Pending", "message": "waiting for quota"}}
    edited = experiment | {"metadata": experiment["metadata"] | {"generation": 2}}
    cluster.interludes = [(200, waiting), (200, waiting), (503, b"restarting"), (200, edited), (200, waiting)]
    result = kubesweep("status", "stored", "--watch")
    assert (result.exit_code, cluster.interludes) == (0, [])
    assert result.stdout.startswith("Pending; trials 0; waiting for quota\nstored: Succeeded")


def test_waiting_times_out(cluster):
    cluster.experiment["status"]["phase"] = "Running"
    with pytest.raises(TimeoutError):
        api.wait(api.open_target("stored"), timeout=0, progress=False)


def test_logs_are_the_trials_own_part_of_each_pod(cluster):
    attempt = cluster.trials[0]["status"]["attempts"][0]
    pods = enumerate(("gone", "reused", "reused"), start=1)
    cluster.trials[0]["status"]["attempts"] = [attempt | {"number": number, "worker": pod} for number, pod in pods]
    cluster.objects["/api/v1/namespaces/team/pods/reused/log"] = b"".join(
        f"2026-01-01T00:00:00.000000000Z {line}\n".encode()
        for name, text in (("stored-1.2", "mine"), ("stored-2.1", "theirs"), ("stored-1.3", "mine again"))
        for line in (f"[kubesweep] {name} started", text, f"[kubesweep] {name} ended with exit code 0")
    )
    cluster.objects["/api/v1/namespaces/team/pods/gone/log"] = b"unable to retrieve container logs for containerd://1"
    note = "[kubesweep: no output of attempt 1: its pod is gone or never started]"
    assert kubesweep("logs", "stored").stdout == f"{note}\nmine\nmine again\n"


def test_list_shows_the_namespace_with_its_invalid_sweeps_and_the_runs_here(cluster):
    shutil.copytree(FIXTURES / "run-folder-1", "sweeps/stored")
    cluster.experiment["spec"]["parameters"][0]["values"] = [1, 1]
    cluster.experiment["metadata"]["namespace"] = "team"
    cluster.experiment["status"] = {"phase": "Failed", "reason": "InvalidSpec"}
    _, remote, local = (line.split()[:4] for line in kubesweep("list").stdout.splitlines())
    assert (remote, local) == (["stored", "team", "Failed", "0"], ["sweeps/stored", "-", "Succeeded", "3"])


def test_without_a_cluster_list_shows_the_runs_here_unless_a_cluster_was_named():
    assert kubesweep("list").exit_code == 2
    shutil.copytree(FIXTURES / "run-folder-1", "sweeps/stored")
    shutil.copytree(FIXTURES / "run-folder-1", "sweeps/broken")
    write("no database", "sweeps/broken/sweep.db")
    found = api.list_sweeps()
    assert [sweep.target for sweep in found.sweeps] == ["sweeps/stored"]
    assert ["no usable cluster" in found.warnings[0], "sweeps/broken" in found.warnings[1]] == [True, True]
    assert kubesweep("list", "-n", "team").exit_code == 2


def test_without_its_pod_a_failed_trial_still_has_its_last_lines(cluster):
    first, *rest = kubesweep("logs", "stored", "3").stdout.splitlines()
    assert "its pod is gone" in first
    assert rest[0] == "no such dataset"


def test_stop_patches_the_trial(cluster):
    cluster.trials[1]["status"]["phase"] = "Running"
    cluster.trials[1]["metadata"]["uid"] = "u2"
    assert kubesweep("stop", "stored", "stored-2").exit_code == 0
    patch = {"metadata": {"uid": "u2"}, "spec": {"stop": True}}
    assert cluster.patches == [(f"{OURS}/trials/stored-2", "application/merge-patch+json", patch)]


def test_submit_sends_only_what_an_author_writes_and_wait_gives_the_best(cluster):
    experiment = api.load("stored").experiment
    sweep = api.wait(api.submit(experiment), progress=False)
    ((path, _, body),) = cluster.patches
    assert (path, body["metadata"]) == (f"{OURS}/experiments/stored", {"name": "stored"})
    assert api.load_manifest(write(body)).spec == experiment.spec
    assert "status" not in body
    assert sweep.best.parameters == {"x": 1}
