"""The stand-alone page's server. `mslab insight start` runs it as a process of its own.

No address names a file: the page is four fixed files, and all else is an answer from `Site`.

Every user of a computer can reach its ports, so every request must carry the token in its address.
A cookie would not do: browsers send it to the other ports too, where anyone may listen.
"""

import asyncio
import errno
import json
import os
import secrets
import sys
from typing import Any

from tornado import httpserver, netutil, web

from mslab._base.retelling import retold
from mslab._base.translation import language, sentences, tr
from mslab_datasets import font
from mslab_widgets.common.frontend import WIDGETS, script, styles
from mslab_widgets.insight.command import ADDRESS, READY
from mslab_widgets.insight.site import STYLES, Site, to_json

_OWN_NAMES = {ADDRESS, "localhost", "[::1]"}
_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src data:; font-src 'self'; "
    "style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
)
_NO_TOKEN = (
    "This viewer needs the whole address that `mslab insight start` printed, with its token. "
    "Run that command again to see the address."
)


class _Handler(web.RequestHandler):
    def set_default_headers(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")
        self.set_header("Referrer-Policy", "no-referrer")

    def prepare(self) -> None:
        # Any website can point a name of its own at 127.0.0.1, but browsers then send that name.
        if "Host" not in self.request.headers or self.request.host_name not in _OWN_NAMES:
            self.refuse(403, f"This viewer answers only at {ADDRESS} and localhost.")
        elif not secrets.compare_digest(self._token(), self.settings["token"].encode()):
            self.refuse(403, _NO_TOKEN)

    def _token(self) -> bytes:
        return self.request.query_arguments.get("token", [b""])[-1]

    def refuse(self, status: int, reason: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(retold(reason))


class _Fixed(_Handler):
    def initialize(self, kind: str, content: str | bytes) -> None:
        self.kind, self.content = kind, content

    def get(self) -> None:
        self.set_header(
            "Content-Type", self.kind + "; charset=utf-8" * isinstance(self.content, str)
        )
        self.finish(self.content)

    head = get


class _Ask(_Handler):
    def initialize(self, site: Site) -> None:
        self.site = site

    def post(self) -> Any:
        # A browser lets another website send a form here, but not JSON.
        if self.request.headers.get("Content-Type", "").split(";")[0] != "application/json":
            return self.refuse(415, "Send the request as application/json.")
        try:
            request = json.loads(self.request.body)
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            return self.refuse(400, "The request must be a JSON object.")
        self.set_header("Content-Type", "application/json")
        self.finish(to_json(self.site.answer(request)))


class _Missing(_Handler):
    def get(self) -> None:
        self.refuse(404, "There is no such page. The viewer is at /.")


def application(site: Site, token: str) -> web.Application:
    page = (WIDGETS / "insight/insight.html").read_text(encoding="utf-8")
    page = page.format(
        token=token, language=language(), no_script=tr("This page needs JavaScript.")
    )
    sheets = styles(*STYLES, "insight/insight_page.css") + font.face(f"han.ttf?token={token}")
    code = script("insight/insight_page.js")
    routes: Any = [
        (r"/", _Fixed, {"kind": "text/html", "content": page}),
        (r"/insight\.js", _Fixed, {"kind": "text/javascript", "content": code}),
        (r"/insight\.css", _Fixed, {"kind": "text/css", "content": sheets}),
        (r"/han\.ttf", _Fixed, {"kind": "font/ttf", "content": font.FILE.read_bytes()}),
        (r"/ask", _Ask, {"site": site}),
    ]
    return web.Application(routes, default_handler_class=_Missing, token=token)


async def _serve(port: int, folder: str) -> None:
    token = secrets.token_hex(24)
    server = httpserver.HTTPServer(application(Site(folder), token), max_body_size=2**20)
    try:
        server.add_sockets(netutil.bind_sockets(port, ADDRESS))
    except OSError as error:
        other = port + 1 if 1024 <= port < 65535 else 8080
        why = tr("port {port} is in use by another program.", port=port)
        if error.errno != errno.EADDRINUSE:
            why = tr("port {port} cannot be used ({reason}).", port=port, reason=error.strerror)
        sys.exit(sentences(why, tr("Choose another, such as --port {port}.", port=other)))
    print(f"{READY}http://{ADDRESS}:{port}/?token={token}", flush=True)
    with open(os.devnull, "wb") as nowhere:  # the command that was listening now ends
        for stream in (sys.stdout, sys.stderr):
            os.dup2(nowhere.fileno(), stream.fileno())
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), sys.argv[2]))
