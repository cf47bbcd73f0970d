"""The deployment files, as far as they can be checked with no Docker or Kubernetes."""

import os
import shlex
import shutil
import subprocess
from importlib.metadata import distribution

import jsonschema
import kubernetes_validate
import yaml
from distributed.cli import dask_scheduler, dask_worker
from typer.main import get_command

from stellar_dask.cli.main import app
from tests.support import ROOT, require

DEPLOY = ROOT / "deploy"
OPERATOR_SCHEMA = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskcluster.yaml"  # noqa: E501


def manifests():
    files = sorted(DEPLOY.glob("kubernetes/*.yaml"))
    return {
        m["kind"]: m for file in files for m in yaml.safe_load_all(file.read_text())
    }


def assert_parses(words):
    commands = {
        ("dask", "scheduler"): dask_scheduler.main,
        ("dask", "worker"): dask_worker.main,
        ("stellar-dask", "run"): get_command(app).commands["run"],
    }
    context = commands[tuple(words[:2])].make_context(words[1], words[2:])
    assert not context.params.get("preload_argv")  # Where Dask puts unknown options.


def test_the_manifests_follow_their_schemas_and_expose_nothing():
    found = manifests()
    cluster = found.pop("DaskCluster")
    definition = (
        distribution("dask-kubernetes").locate_file(OPERATOR_SCHEMA).read_text()
    )
    version = yaml.safe_load(definition)["spec"]["versions"][0]
    jsonschema.validate(cluster, version["schema"]["openAPIV3Schema"])
    assert found.keys() == {"Job", "NetworkPolicy"}
    for manifest in found.values():
        kubernetes_validate.validate(manifest, "1.34", strict=True)
    assert cluster["spec"]["scheduler"]["service"]["type"] == "ClusterIP"
    for pod in (*cluster["spec"].values(), found["Job"]["spec"]["template"]):
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert_parses(pod["spec"]["containers"][0]["args"])


def test_compose_accepts_the_file_and_publishes_only_on_loopback(tmp_path):
    require(shutil.which("docker-compose"), "needs docker-compose")
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--quiet"]
    subprocess.run(command, env=os.environ | {"DATA": str(tmp_path)}, check=True)
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:8787:8787"]
    assert [name for name in services if "build" in services[name]] == ["scheduler"]
    assert {service["image"] for service in services.values()} == {"stellar-dask"}
    assert_parses(services["scheduler"]["command"])
    assert_parses(services["worker"]["command"])


def test_the_image_copies_files_that_exist_and_does_not_run_as_root():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    steps = [shlex.split(line, comments=True) for line in lines]
    copies = [s for s in steps if s[:1] == ["COPY"] and not s[1].startswith("--from")]
    assert copies
    assert all((ROOT / source).exists() for step in copies for source in step[1:-1])
    assert [step for step in steps if step[:1] == ["USER"]][-1] == ["USER", "1000"]
