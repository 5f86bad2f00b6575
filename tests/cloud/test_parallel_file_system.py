"""Listing in a store that, like Huawei's parallel file systems, knows only ListObjects."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest

from mslab.cloud import moxing_file as file
from mslab.cloud import storage

FILES = [f"图 {n:04}+.txt" for n in range(1003)]
FOLDERS = [f"class {n:04}" for n in range(1002)]
KEYS = sorted(
    ["data/", "empty", *(f"data/{n}" for n in FILES), *(f"data/{n}/x" for n in FOLDERS)],
)
DATE = "<LastModified>2026-01-01T00:00:00.000Z</LastModified>"


class Store(BaseHTTPRequestHandler):
    def do_HEAD(self):
        key = unquote(self.path).removeprefix("/posix/")
        self.reply(200 if key in KEYS or f"{key}/" in KEYS else 404)  # a folder answers too

    def do_GET(self):
        """It ignores the parameters of version 2, and gives 1,000 names at most."""
        query = dict(parse_qsl(urlsplit(self.path).query))
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        names = [key for key in KEYS if key.startswith(prefix)]
        if delimiter:
            names = [prefix + "".join(n[len(prefix) :].partition("/")[:2]) for n in names]
        names = [name for name in dict.fromkeys(names) if name > query.get("marker", "")]
        page = names[: int(query.get("max-keys", 1000))]
        parts = [f"<EncodingType>url</EncodingType><IsTruncated>{page != names}</IsTruncated>"]
        parts[0] = parts[0].replace("True", "true").replace("False", "false")
        if delimiter and page != names:
            parts.append(f"<NextMarker>{quote(page[-1])}</NextMarker>")
        for name in page:
            if delimiter and name.endswith("/") and name != prefix:
                parts.append(f"<CommonPrefixes><Prefix>{quote(name)}</Prefix></CommonPrefixes>")
            else:
                parts.append(f"<Contents><Key>{quote(name)}</Key><Size>0</Size>{DATE}</Contents>")
        self.reply(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())

    def reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def posix(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "some-key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "some-secret")
        yield "obs://posix"
        server.shutdown()


def test_every_page_of_a_listing_arrives(posix):
    assert file.list_directory(f"{posix}/data") == FOLDERS + FILES
    everything = [each.name for each in storage.list_files(f"{posix}/data", recursive=True)]
    assert everything == [f"{name}/x" for name in FOLDERS] + FILES
    assert file.glob(f"{posix}/data/*.txt") == [f"{posix}/data/{name}" for name in FILES]


def test_a_folder_is_not_taken_for_an_empty_file(posix):
    assert file.is_directory(f"{posix}/data") and not file.is_directory(f"{posix}/empty")
    assert file.exists(f"{posix}/empty") and not file.exists(f"{posix}/dat")
