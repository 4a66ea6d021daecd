"""Compose, the alert rules, and the dashboard against a real Prometheus."""

import json
import math
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.server import free_port, wait_until

pytestmark = pytest.mark.deploy

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_compose_is_valid_and_mounts_files_that_exist():
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--profile", "*", "config"]
    services = json.loads(subprocess.check_output([*command, "--format", "json"]))["services"]
    assert set(services) == {"dragoman", "dragoman-gpu", "prometheus", "grafana"}
    mounts = [volume for service in services.values() for volume in service["volumes"]]
    assert [Path(m["source"]).exists() for m in mounts if m["type"] == "bind"] == [True] * 3


def test_alerts_fire_when_they_should_and_only_then():
    subprocess.run(
        ["promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml"], check=True
    )
    subprocess.run(
        ["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True
    )


def test_every_query_finds_data(server, start, tmp_path):
    config = (DEPLOY / "prometheus/prometheus.yml").read_text()
    config = config.replace("dragoman:8000", f"127.0.0.1:{server.port}").replace("15s", "300ms")
    (tmp_path / "prometheus.yml").write_text(config.replace("[alerts.yml]", "[]"))
    address = f"127.0.0.1:{free_port()}"
    start(
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
    )

    def values(query):
        server.translate("Baba dibo fulo.")
        with suppress(httpx.TransportError):
            response = httpx.get(f"http://{address}/api/v1/query", params={"query": query})
            assert response.status_code in (200, 503), response.text
            series = response.json()["data"]["result"] if response.is_success else []
            return [value for s in series if math.isfinite(value := float(s["value"][1]))]

    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [t["expr"].replace("$__rate_interval", "1m") for p in panels for t in p["targets"]]
    alerting = re.findall(r"dragoman_\w+", (DEPLOY / "prometheus/alerts.yml").read_text())
    scaling = re.findall(
        r"dragoman_\w+", (DEPLOY / "helm/dragoman/templates/autoscaler.yaml").read_text()
    )
    assert min(map(len, (queries, alerting, scaling))) > 0
    for query in [*queries, *alerting, *scaling]:
        wait_until(lambda query=query: values(query), 30)
