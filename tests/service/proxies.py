"""nginx and Prometheus on loopback, from the files of deploy/ with only their addresses changed."""

import json
import re
from pathlib import Path

import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"


def nginx_command(folder, port, upstream_ports):
    text = (DEPLOY / "nginx.conf").read_text()
    [line] = re.findall(r"server manyhop:8000.*", text)
    servers = [line.replace("manyhop:8000", f"127.0.0.1:{each}") for each in upstream_ports]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    text = text.replace(line, "\n".join(servers)).replace("/tmp/nginx.pid", f"{folder}/nginx.pid")
    text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
    (folder / "nginx.conf").write_text(text.replace("http {", f"http {{ {temporary}"))
    # In one process it keeps this user, who owns the folder.
    one_process = "daemon off; master_process off;"
    return ["nginx", "-e", "stderr", "-c", folder / "nginx.conf", "-g", one_process]


def prometheus_config(folder, target_port, key):
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "5s", "evaluation_interval": "5s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    [job] = config["scrape_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{target_port}"]}]
    job["authorization"]["credentials_file"] = str(folder / "key")
    (folder / "key").write_text(f"{key}\n")
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return folder / "prometheus.yml"


def queries():
    """Of every alert and every panel."""
    [group] = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    found = [*group["rules"], *(target for panel in panels for target in panel["targets"])]
    return [each["expr"].replace("$__rate_interval", "1m") for each in found]
