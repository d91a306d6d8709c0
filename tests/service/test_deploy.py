"""The files of deploy/, each checked by its own tool where that runs without a container."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from manyhop.cluster.launcher import FAST_FAILURE, PRIVATE
from manyhop.cluster.sizing import Hardware, require_room
from manyhop.engine.settings import load_settings
from tests.service.proxies import DEPLOY, nginx_command, prometheus_config, queries


def test_nginx_accepts_its_configuration(need, tmp_path):
    need(shutil.which("nginx"), "nginx")
    subprocess.run([*nginx_command(tmp_path, 18080, [18000]), "-t"], check=True)


def test_prometheus_accepts_its_configuration_rules_and_the_dashboard_s_queries(need, tmp_path):
    need(shutil.which("promtool"), "promtool")
    config = prometheus_config(tmp_path, 18080, "key")
    subprocess.run(["promtool", "check", "config", config], check=True)
    rules = [{"record": f"query{n}", "expr": query} for n, query in enumerate(queries())]
    (tmp_path / "all.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "all.yml"], check=True)


def test_every_query_names_series_that_exist_before_the_first_job(server):
    exposed = server.http.get("/metrics").text
    for query in queries():
        for series in re.findall(r'manyhop_\w+(?:\{\w+="\w+")?', query):
            assert re.search(f"^{re.escape(series)}[{{}} ]", exposed, re.MULTILINE), series


def test_compose_accepts_its_files_and_they_mount_what_exists(need):
    compose = need(shutil.which("docker-compose"), "docker-compose")
    files = ["-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "compose.gpu.yaml"]
    passwords = {"POSTGRES_PASSWORD": "x", "GRAFANA_PASSWORD": "x"}
    printed = subprocess.check_output([compose, *files, "config"], env=os.environ | passwords)
    for service in yaml.safe_load(printed)["services"].values():
        mounts = [v["source"] for v in service.get("volumes", []) if v["type"] == "bind"]
        assert all(Path(source).exists() for source in mounts)
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))


def test_the_images_keep_ray_from_calling_out():
    for name in ("Dockerfile.cpu", "Dockerfile.gpu"):
        text = (DEPLOY / name).read_text()
        assert all(f"{variable}={value}" in text for variable, value in PRIVATE.items())
        assert "ray_bootstrap_config.yaml" in text


def test_the_ray_service_has_valid_settings_that_fit_its_workers(monkeypatch):
    from ray._common.utils import import_attr
    from ray.serve.schema import ServeDeploySchema

    spec = yaml.safe_load((DEPLOY / "rayservice.yaml").read_text())["spec"]
    [app] = ServeDeploySchema(**yaml.safe_load(spec["serveConfigV2"])).applications
    assert callable(import_attr(app.import_path))
    [group] = spec["rayClusterConfig"]["workerGroupSpecs"]
    [worker] = group["template"]["spec"]["containers"]
    variables = {v["name"]: v.get("value", "postgresql://secret") for v in worker["env"]}
    assert FAST_FAILURE.items() <= variables.items()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    count, limits = group["minReplicas"], worker["resources"]["limits"]
    room = Hardware(count, count * int(limits["cpu"]), count * int(limits["nvidia.com/gpu"]))
    require_room(load_settings(), room)
