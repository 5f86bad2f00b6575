"""Downloading, from a mirror that the test serves itself."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, hf_hub_url

import mslab as ms
from train.pretrained.networks import Small
from train.pretrained.record import HERE

WEIGHTS = (HERE / "small.safetensors").read_bytes()


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.logins.append(self.headers["Authorization"])
        found = self.path == "/class/small/resolve/main/model.safetensors"
        self.send_response(200 if found else 404)
        if not found:
            missing = "Entry" if self.path.startswith("/class/") else "Repo"
            self.send_header("X-Error-Code", f"{missing}NotFound")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(WEIGHTS).hexdigest())
        self.send_header("Content-Length", str(len(WEIGHTS) * found))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.logins, server.address = [], f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        assert hf_hub_url("class/small", "x").startswith(server.address)  # nothing goes outside
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_and_a_mirror_gets_no_login(mirror):
    first = ms.load_pretrained(Small(), "class/small", mirror=mirror.address + "/")
    assert set(mirror.logins) == {None}
    mirror.logins.clear()
    assert ms.load_pretrained(Small(), "class/small") == first
    assert mirror.logins == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("klass/small", "no public model 'klass/small'"),
        ("class/pickled", "has no model.safetensors"),
        ("resnet18", "no file or folder"),
        ("weights/net.safetensors", "no file or folder"),
    ],
)
def test_what_is_not_there(mirror, source, message):
    with pytest.raises(FileNotFoundError, match=message):
        ms.load_pretrained(Small(), source)


def test_offline(mirror):
    with socket.socket() as deaf, pytest.raises(ConnectionError, match=r"mirror=.*folder"):
        deaf.bind(("127.0.0.1", 0))
        ms.load_pretrained(
            Small(), "class/small", mirror=f"http://127.0.0.1:{deaf.getsockname()[1]}"
        )
