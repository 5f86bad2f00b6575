"""`mslab insight start` and `stop`, and what the server refuses."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from mslab_widgets.insight import command
from widgets.insight.samples import RECORDED, free_port, serving

JSON = {"Content-Type": "application/json"}


def fetch(address, path="/", body=None, headers=()):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection("127.0.0.1", parts.port, timeout=60)
    try:
        method = "GET" if body is None else "POST"
        connection.request(method, f"{path}?{parts.query}", body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def insight(*words):
    return command.main(list(map(str, words)))


@pytest.fixture(scope="module")
def address():
    with serving(RECORDED) as address:
        yield address


@pytest.fixture
def port(address):
    return urlsplit(address).port


def test_start_and_stop(tmp_path, address, capsys):
    own, folder = free_port(), tmp_path / "my runs 课程"
    folder.mkdir()
    (folder / "json.py").write_text("raise SystemExit('a file of the learner')")
    start = ["start", "--summary-base-dir", folder.name, "--port", str(own)]
    try:
        done = subprocess.run(  # it returns, though its output is a pipe
            [sys.executable, "-m", "mslab", "insight", *start],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        pattern = r"Web address: (\S+/\?token=\w{48})\nservice start state: success\n"
        printed = re.fullmatch(pattern, done.stdout)[1]
        reply = json.loads(fetch(printed, "/ask", "{}", JSON)[1])
        assert (done.returncode, reply["folder"], reply["runs"]) == (0, folder.name, [])
        assert insight("start", "--summary-base-dir", folder, "--port", own) == 0
        assert capsys.readouterr().out == done.stdout
        assert urlsplit(printed).query != urlsplit(address).query
    finally:
        assert insight("stop", "--port", own) == 0
    with pytest.raises(ConnectionRefusedError):
        fetch(printed)
    assert not command._address_file(own).exists()
    assert fetch(address)[0] == 200  # the other viewer lives on


def test_another_program_at_the_port_is_left_alone(tmp_path, capsys):
    listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); "
    listen += "print(s.getsockname()[1], flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", listen], **pipes) as other:
        taken = int(other.stdout.readline())
        assert insight("start", "--summary-base-dir", tmp_path, "--port", taken) == 1
        assert f"port {taken} is in use by another program" in capsys.readouterr().err
        assert insight("stop", "--port", taken) == 1
        assert "nothing was stopped" in capsys.readouterr().err
        socket.create_connection(("127.0.0.1", taken)).close()
        other.communicate(b"\n")
    assert other.returncode == 0


def test_mistakes_are_explained(port, tmp_path, capsys):
    assert insight("start", "--summary-base-dir", tmp_path, "--port", port) == 1
    assert f"in use by your viewer of {RECORDED}" in capsys.readouterr().err
    assert insight("start", "--summary-base-dir", tmp_path / "typo", "--port", free_port()) == 1
    assert "typo does not exist" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        insight("start", "--port", 70000)
    assert "from 1 to 65535" in capsys.readouterr().err


def test_it_listens_on_loopback_only(port):
    server = command._viewers(port)[-1]
    connections = getattr(server, "net_connections", None) or server.connections
    listening = [each.laddr for each in connections() if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", port)]


def test_every_route_needs_the_token(address):
    bare, token = address.split("?token=")
    for query in ("", "?token=", f"?token={token[:-1]}", f"?token={token}0", "?token=%ff%E8%AF%BE"):
        asked = [("/",), ("/insight.js",), ("/insight.css",), ("/other",), ("/ask", "{}", JSON)]
        for request in [*asked, ("/ask", '{"download": "loss/auto"}', JSON)]:
            status, text, _ = fetch(bare + query, *request)
            assert status == 403 and "mslab insight start" in text and token not in text


def test_other_users_cannot_read_the_token(address, port):
    token = address.partition("token=")[2]
    for server in command._viewers(port):
        assert token not in repr([server.cmdline(), server.environ()])
    if os.name != "nt":  # where the folder lies in the user's own profile
        assert command._address_file(port).stat().st_mode & 0o077 == 0
    assert "Set-Cookie" not in fetch(address)[2]  # which would go to every other port too


def test_the_host_header_is_checked(address, port):
    for host, status in {"localhost": 200, "other.test": 403, "127.0.0.1.test": 403}.items():
        named = {"Host": f"{host}:{port}"}
        assert fetch(address, headers=named)[0] == status
        assert fetch(address, "/ask", "{}", JSON | named)[0] == status


def test_no_address_or_request_names_a_file(address):
    for path in ("/expected.json", "/../record.py", "/%2e%2e/record.py", "/static/graph.js"):
        assert fetch(address, path)[0] == 404
    reply = json.loads(fetch(address, "/ask", '{"run": "..", "chosen": [".."]}', JSON)[1])
    assert reply["chosen"] == [None] and reply["run"] != ".."


def test_only_json_objects_are_answered(address):
    assert fetch(address, "/ask", "{}", {"Content-Type": "text/plain"})[0] == 415
    assert [fetch(address, "/ask", body, JSON)[0] for body in ("[]", "{", b"\xff")] == [400] * 3


def test_the_page_may_load_nothing_from_elsewhere(address):
    assert "default-src 'none'; script-src 'self'" in fetch(address)[2]["Content-Security-Policy"]
