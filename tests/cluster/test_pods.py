"""What a trainer finds in its pod, and what comes back out."""

import pytest

from tests.cluster.namespace import FOREVER, GATE, get, run
from tests.manifests import BUSYBOX, choices, manifest

NO_SHELL = "testbed.local/no-shell:1"
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 4321,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
SMALL = {"cpu": "10m", "memory": "64Mi"}


def test_a_restricted_namespace_with_a_quota_runs_an_image_with_no_shell(ns):
    ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce=restricted")
    ns.kubectl("create", "quota", "all", "--hard=requests.cpu=1,requests.memory=1Gi,limits.cpu=2,limits.memory=1Gi")
    # It prints with no newline and is gone at once.
    trainer = {"image": NO_SHELL, "command": ["/bin/echo", "-n", "loss=1"], "securityContext": RESTRICTED}
    (trial,) = ns.complete(manifest(container=trainer | {"resources": {"limits": SMALL}}))

    assert (trial.status.phase, trial.status.objective) == ("Succeeded", 1)
    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Succeeded"]
    assert ns.kubectl("logs", trial.status.attempts[0].worker).stdout == "loss=1"


def test_an_images_entrypoint_needs_no_command(ns):
    (trial,) = ns.complete(manifest(container={"image": NO_SHELL, "command": None, "args": ["loss=${params.x}"]}))

    assert trial.status.objective == 1


@pytest.mark.parametrize("reuse", [False, True], ids=["a pod each", "reused pods"])
def test_the_trainer_gets_its_exact_arguments(ns, reuse):
    awkward = "a b; $(HOME) $$ ${params.x} 'é'"
    space = [choices("x", 1), choices("text", awkward), choices("unused", 5) | {"when": {"parameter": "x", "in": [2]}}]
    space[0]["values"].append(2)
    container = {
        "args": ["sh", "${params.text}", "--unused", "${params.unused}", "$(GREETING)", "${other}", ""],
        "env": [{"name": "GREETING", "value": "hello ${params.x}"}, {"name": "a.dotted", "value": "kept"}],
    }
    script = 'printf "[%s]" "$@" "$KUBESWEEP_TRIAL" "$PYTHONUNBUFFERED"; echo; '
    script += "strings /proc/$$$$/environ | grep dot; echo loss=1"
    trials = ns.complete(manifest(script, container=container, parameters=space, trial={"reusePods": reuse}))

    name = {trial.spec.parameters["x"]: trial.name for trial in trials}
    expected = {1: f"[{awkward}][hello 1][${{other}}][]", 2: f"[{awkward}][--unused][5][hello 2][${{other}}][]"}
    for x, arguments in expected.items():
        assert ns.kubesweep("logs", "tune", name[x]).stdout == f"{arguments}[{name[x]}][1]\na.dotted=kept\nloss=1\n"


def test_the_template_passes_through_whole(ns):
    mount = [{"name": "data", "mountPath": "/data"}]
    fetch = {"name": "fetch", "image": BUSYBOX, "command": ["sh", "-c", "echo loss=${params.x} > /data/it"]}
    toleration = {"key": "spot", "operator": "Exists"}
    pod = {"initContainers": [fetch | {"volumeMounts": mount}], "volumes": [{"name": "data", "emptyDir": {}}]}
    written = manifest("cat /data/it", container={"volumeMounts": mount}, pod=pod | {"tolerations": [toleration]})
    written["spec"]["template"]["metadata"] = {"labels": {"team": "search"}, "namespace": "kube-system"}
    (trial,) = ns.complete(written)

    (made,) = ns.pods("team=search")
    assert trial.status.objective == 1
    assert toleration in made["spec"]["tolerations"]


def test_a_dra_claim_passes_through(ns):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.example.com"}}
    template = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "gpu"}}
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    ns.apply(
        template | {"spec": {"spec": {"devices": {"requests": [request]}}}},
        manifest(container={"resources": {"claims": [{"name": "gpu"}]}}, pod={"resourceClaims": claims}),
    )

    ns.says("waiting for a node")
    assert ns.pods()[0]["spec"]["resourceClaims"] == claims
    assert get(f"/apis/resource.k8s.io/v1/namespaces/{ns.name}/resourceclaims")["items"]


@pytest.mark.parametrize("folder", ["${trial.dir}", "/data"])
def test_metrics_come_live_from_a_file(ns, folder):
    script = f"printf 'epoch,loss\\n1,0.5\\n2,0.25\\n' > {folder}/m.csv; {GATE}"
    container = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    pod = {"volumes": [{"name": "data", "emptyDir": {}}]}
    ns.apply(manifest(script, container=container, pod=pod, metrics={"file": f"{folder}/m.csv", "step": "epoch"}))

    ns.release(*ns.running(step=2))
    assert ns.succeeded()[0].status.curve == ((1, 0.5), (2, 0.25))


def test_the_trainers_exit_ends_the_trial_though_a_proxy_runs_on(ns):
    written = manifest(trial={"container": "train"})
    proxy = {"name": "proxy", "image": BUSYBOX, "command": ["sh", "-c", f"trap exit TERM; {FOREVER}"]}
    written["spec"]["template"]["spec"]["containers"].insert(0, proxy)
    (trial,) = ns.complete(written)

    assert trial.status.phase == "Succeeded"
    assert not ns.live_pods()
    assert "loss=1" in ns.kubectl("logs", trial.status.attempts[0].worker).stdout


def test_a_reused_pod_runs_each_trial_afresh(ns):
    script = "setsid sleep 777 & sleep 0.1; echo trial ${params.x}; echo loss=$(ps | grep -c 'slee[p] 777$')"
    fetch = {"name": "fetch", "image": BUSYBOX, "command": ["true"]}
    space = [choices("x", 1, 2, 3, 4)]
    trials = ns.complete(manifest(script, parameters=space, pod={"initContainers": [fetch]}, trial={"reusePods": True}))

    assert [trial.status.curve for trial in trials] == [((1, 1),)] * 4
    assert [pod["status"]["phase"] for pod in ns.pods()] == ["Succeeded"]
    assert ns.kubesweep("logs", "tune", "tune-3").stdout == f"trial {trials[2].spec.parameters['x']}\nloss=1\n"


def test_an_idle_worker_gives_its_gpu_back(ns):
    script = f"echo loss=1; [ ${{trial.name}} = tune-1 ] || {{ {GATE}; }}"
    ns.apply(manifest(script, parameters=[choices("x", 1, 2)], parallelism=2, trial={"reusePods": True}))

    ns.until(lambda: len(ns.pods()) == 2 and len(ns.live_pods()) == 1)
    ns.release(*ns.running())
    assert len(ns.succeeded()) == 2


CONFIG = {"conf/a.yaml": "text: ${params.text}\nlr: ${params.lr}\n", "large.txt": "é$" * 21_000}
TEXT = "a: 'b' $(HOME) $$"


@pytest.mark.parametrize("options", [{}, {"reusePods": True}, {"nodes": 2}], ids=["a pod", "a reused pod", "two nodes"])
def test_files_variables_and_lists_reach_every_trainer(ns, options):
    space = [
        choices("text", TEXT),
        {"name": "lr", "type": "float", "min": 0, "max": 1e-5, "step": 1e-5},
        choices("amp", "", "--amp"),
        choices("sizes", "1 2") | {"passAs": "list"},
    ]
    script = 'cd ${trial.dir}; cat conf/a.yaml; wc -c < large.txt; printf "[%s]" "$@"; echo; echo loss=1; '
    script += "[ ${WORLD_SIZE:-1} = 1 ] || sleep 3"
    container = {"args": ["sh", "$(KUBESWEEP_SEED)", "${params.amp}", "${params.sizes}"]}
    container["securityContext"] = {"runAsUser": 4321}
    written = manifest(script, container=container, parameters=space, trial=options | {"files": CONFIG})
    written["spec"]["constraints"] = ["(lr == 0) == (amp == '')"]
    trials = ns.complete(written)

    for trial, (lr, amp) in zip(trials, [("0.0", ""), ("0.00001", "[--amp]")], strict=True):
        expected = f'text: "{TEXT}"\nlr: {lr}\n63000\n[{trial.spec.seed}]{amp}[1][2]\nloss=1\n'
        assert ns.kubesweep("logs", "tune", trial.name).stdout == expected
        if "nodes" in options:
            assert ns.kubectl("logs", f"{trial.status.attempts[0].worker}-1").stdout == expected
    refusal = ns.edit(trial={"files": {"conf/a.yaml": "lr: 1"}}, check=False)
    assert "trial.files cannot change now" in refusal.stderr


def test_the_winners_pod_has_its_files_and_saves_to_the_claim(ns, tmp_path):
    ns.make_claim(tmp_path / "claim")
    script = "cp ${trial.dir}/conf/a.yaml ${trial.checkpointDir}/model && touch ${trial.dir}/log && echo loss=1"
    options = {"checkpoints": {"claimName": "sweeps"}, "trial": {"files": {"conf/a.yaml": "x: ${params.x}\n"}}}
    ns.complete(manifest(script, container={"securityContext": {"runAsUser": 4321}}, **options))
    run("kubectl", "apply", "-f", "-", stdin=ns.kubesweep("winner", "tune").stdout)

    ns.until(lambda: get(f"/api/v1/namespaces/{ns.name}/pods/tune-winner")["status"]["phase"] == "Succeeded")
    assert [path.read_text() for path in (tmp_path / "claim").glob("tune-1-winner-*/model")] == ["x: 1\n"]


def test_narrowing_a_range_past_a_warm_start_point_only_warns(ns):
    space = {"name": "x", "type": "int", "min": 1, "max": 9}
    ns.complete(manifest(parameters=[space], warmStart={"points": [{"x": 9}]}, budget={"trials": 1}))
    ns.edit(parameters=[space | {"max": 5, "step": 10}], budget={"trials": 2})

    assert [trial.spec.parameters["x"] for trial in ns.succeeded()] == [9, 1]
    step, point = ns.status().warnings
    assert ("only 1 is tried" in step, "got 9" in point) == (True, True)
