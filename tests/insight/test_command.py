"""`mslab insight start` and `stop`, and what the server refuses."""

import http.client
import json
import socket
import subprocess
import sys

import psutil
import pytest

from insight.samples import RECORDED, free_port, serving
from mslab_widgets.insight import command

JSON = {"Content-Type": "application/json"}


def fetch(port, path="/", body=None, headers=()):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def insight(*words):
    return command.main(list(map(str, words)))


@pytest.fixture(scope="module")
def port():
    with serving(RECORDED) as port:
        yield port


def test_start_and_stop(tmp_path, port):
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
        assert done.stdout == f"Web address: http://127.0.0.1:{own}\nservice start state: success\n"
        reply = json.loads(fetch(own, "/ask", "{}", JSON)[1])
        assert (done.returncode, reply["folder"], reply["runs"]) == (0, folder.name, [])
    finally:
        assert insight("stop", "--port", own) == 0
    with pytest.raises(ConnectionRefusedError):
        fetch(own)
    assert fetch(port)[0] == 200  # the other viewer lives on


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


def test_the_host_header_is_checked(port):
    for host, status in {"localhost": 200, "other.test": 403, "127.0.0.1.test": 403}.items():
        named = {"Host": f"{host}:{port}"}
        assert fetch(port, headers=named)[0] == status
        assert fetch(port, "/ask", "{}", JSON | named)[0] == status


def test_no_address_or_request_names_a_file(port):
    for path in ("/expected.json", "/../record.py", "/%2e%2e/record.py", "/static/graph.js"):
        assert fetch(port, path)[0] == 404
    reply = json.loads(fetch(port, "/ask", '{"run": "..", "chosen": [".."]}', JSON)[1])
    assert reply["chosen"] == [None] and reply["run"] != ".."


def test_only_json_objects_are_answered(port):
    assert fetch(port, "/ask", "{}", {"Content-Type": "text/plain"})[0] == 415
    assert [fetch(port, "/ask", body, JSON)[0] for body in ("[]", "{", b"\xff")] == [400] * 3


def test_the_page_may_load_nothing_from_elsewhere(port):
    assert "default-src 'none'; script-src 'self'" in fetch(port)[2]["Content-Security-Policy"]
