"""Compose, the alert rules, and the dashboard against a real Prometheus."""

import json
import math
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from dragoman.service.store.database import engine_for
from tests.service.api.test_origins import is_answered
from tests.support.databases import bearer
from tests.support.server import LiveServer, free_port, wait_until

pytestmark = pytest.mark.deploy

DEPLOY = Path(__file__).parents[2] / "deploy"


def compose_services(*files):
    flags = [f"--file={DEPLOY / name}" for name in files]
    command = ["docker-compose", *flags, "--profile", "*", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command))["services"]


def test_compose_is_valid_and_mounts_files_that_exist():
    services = compose_services("compose.yaml")
    assert set(services) == {"dragoman", "dragoman-gpu", "prometheus", "grafana"}
    mounts = [volume for service in services.values() for volume in service["volumes"]]
    assert [Path(m["source"]).exists() for m in mounts if m["type"] == "bind"] == [True] * 5


def test_compose_publishes_only_on_loopback_and_knows_its_names(monkeypatch):
    services = compose_services("compose.yaml")
    addresses = {port["host_ip"] for service in services.values() for port in service["ports"]}
    assert addresses == {"127.0.0.1"}
    for name, value in services["dragoman"]["environment"].items():
        monkeypatch.setenv(name, value)
    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [scraped] = job["static_configs"][0]["targets"]
    hosts = scraped, "localhost:8000", "other.test:8000"
    answered = [is_answered({"Host": host}, "192.0.2.7", host="0.0.0.0") for host in hosts]
    assert answered == [True, True, False]


def test_a_metrics_key_is_the_only_one_that_sees_names_and_opens_nothing_else(folders, key_file):
    with LiveServer(folders["t5"], "--keys", key_file, "--metrics-key=monitor-key") as server:
        server.translate("Baba.", headers=bearer("docs"))
        assert 'key="docs"' in server.client.get("/metrics", headers=bearer("monitor")).text
        assert "docs" not in server.client.get("/metrics", headers=bearer("support")).text
        assert server.post("Baba.", headers=bearer("monitor")).status_code == 401


def test_compose_can_add_postgresql(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "secret")
    services = compose_services("compose.yaml", "compose.postgres.yaml")
    url = engine_for(services["dragoman"]["environment"]["DRAGOMAN_DATABASE"]).url
    database = services[url.host]["environment"]
    assert (url.username, url.password) == (database["POSTGRES_USER"], "secret")
    assert database["POSTGRES_PASSWORD"] == "secret"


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
