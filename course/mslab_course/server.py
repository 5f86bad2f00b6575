"""The Jupyter server extension behind the Contents tab."""

from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from mslab_course import contents, folder
from mslab_course.masters import lessons, masters


class ContentsHandler(APIHandler):
    """GET gives the page. POST makes a fresh copy of a lesson, and gives its name."""

    auth_resource = "contents"

    def initialize(self, course: dict[str, contents.Lesson], root: Path) -> None:
        self.course, self.root = course, root

    @web.authenticated
    @authorized
    def get(self) -> None:
        missing = {n: c.content for n, c in self.course.items() if not (self.root / n).exists()}
        try:
            if missing:
                folder.hand_out(missing, self.root)
        except OSError as error:
            raise self._cannot_write(error) from error
        self.finish({"html": contents.page(list(self.course.values()), self.root)})

    @web.authenticated
    @authorized
    def post(self) -> None:
        match self.get_json_body():
            case {"lesson": str(name)} if name in self.course:
                try:
                    path = folder.fresh_copy(self.root, name, self.course[name].content)
                except OSError as error:
                    raise self._cannot_write(error) from error
                self.finish({"path": path})
            case _:
                raise web.HTTPError(400, "The course has no such lesson.")

    def _cannot_write(self, error: OSError) -> web.HTTPError:
        return web.HTTPError(500, "Cannot write to %s (%s).", self.root, error.strerror)


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    copies = lessons()
    course = {name: contents.Lesson.of(name, m, copies[name]) for name, m in masters().items()}
    route = url_path_join(server.base_url, "mslab/contents")
    arguments = {"course": course, "root": Path(server.root_dir)}
    server.web_app.add_handlers(".*$", [(route, ContentsHandler, arguments)])
