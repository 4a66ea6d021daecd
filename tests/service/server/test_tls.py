"""HTTPS, and a certificate that is renewed while the server runs."""

import signal
import ssl
import subprocess

import httpx
import pytest
from pydantic import ValidationError

from dragoman.service.server.tls import Certificate
from dragoman.service.settings import Settings
from tests.support.server import PAIR, start, wait_until
from tests.support.workers import only_to, workers_of


def make_certificate(folder, name, protection=("-nodes",)):
    chain, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -days 1"
    names = "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"
    files = "-out", chain, "-keyout", key
    subprocess.run([*command.split(), *names, *files, *protection], check=True, capture_output=True)
    return chain, key


def test_unfit_files_are_refused_with_the_cause(tmp_path):
    (chain, key), (_, other_key) = (make_certificate(tmp_path, name) for name in "ab")
    locked = make_certificate(tmp_path, "locked", ("-passout", "pass:secret"))
    for files, cause in {
        (chain, tmp_path / "none"): "--tls-key .*none cannot be read: No such file",
        (chain, other_key): "b.key is not the key of .*a.pem",
        (key, chain): r"are not a usable certificate and key \(not PEM\)",
        locked: "locked.key has a passphrase",
    }.items():
        with pytest.raises(OSError, match=cause):
            Certificate(*files)
    with pytest.raises(ValidationError, match="go together"):
        Settings(tls_cert=chain)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_each_process_serves_https_and_takes_a_renewed_certificate(folders, tmp_path, workers):
    chain, key = make_certificate(tmp_path, "served")
    config = tmp_path / "dragoman.toml"
    config.write_text(f'tls-cert = "{chain}"\ntls-key = "{key}"\nworkers = {workers}')

    def download_address(trusted):
        file, url = {"file": ("a.txt", "Baba.")}, f"https://127.0.0.1:{server.port}/translate_file"
        try:
            return httpx.post(url, data=PAIR, files=file, verify=trusted, timeout=60).text
        except httpx.ConnectError:
            return ""

    def check_each_process(trusted):
        for worker in workers_of(server) or [None]:
            with only_to(worker, server):
                assert "https://127.0.0.1" in wait_until(lambda: download_address(trusted))

    with start(folders["t5"], "--config", config, wait=False) as server:
        wait_until(lambda: f"at https://127.0.0.1:{server.port}" in server.log, 120)
        assert server.status("/healthz") is None
        check_each_process(old := ssl.create_default_context(cafile=chain))

        key.write_bytes(make_certificate(tmp_path, "other")[1].read_bytes())
        server.process.send_signal(signal.SIGHUP)
        processes = 1 + len(workers_of(server))
        wait_until(lambda: server.log.count("The old certificate stays") == processes)
        check_each_process(old)

        make_certificate(tmp_path, "served")
        server.process.send_signal(signal.SIGHUP)
        check_each_process(ssl.create_default_context(cafile=chain))
        assert download_address(old) == ""
