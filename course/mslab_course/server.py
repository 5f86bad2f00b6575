"""The Jupyter server extension behind the Contents tab. It also follows notebooks that move."""

import asyncio
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from jupyter_server.services.sessions.sessionmanager import SessionManager
from jupyter_server.utils import url_path_join
from jupyterlab_server import settings_utils, translation_utils, translations_handler
from tornado import web

from mslab._base.files import write_whole
from mslab._base.translation import ENGLISH, VARIABLE, language, languages, speaking, tr
from mslab_course import contents, progress, reopening
from mslab_course.folder import Folder, hand_out
from mslab_course.masters import lesson, lessons
from mslab_datasets import font
from mslab_widgets.common.upgrading import renew_pictures


class ContentsHandler(APIHandler):
    """GET gives the page, and the copy that each lesson opens.

    POST makes a fresh copy, or changes the language.
    """

    auth_resource = "contents"

    def initialize(self, root: Path) -> None:
        self.course, self.root = lessons(), root

    @web.authenticated
    @authorized
    def get(self) -> None:
        folder = Folder(self.course, self.root)
        with self._writing():
            folder.complete()
        opens = {name: folder.name(folder.copies_of(name)[-1]) for name in self.course}
        self.finish({"html": contents.page(folder), "opens": opens})

    @web.authenticated
    @authorized
    async def post(self) -> None:
        match self.get_json_body():
            case {"lesson": str(name)} if name in self.course:
                with self._writing():
                    path = Folder(self.course, self.root).fresh_copy(name)
                self.finish({"path": path})
            case {"language": str(code)} if code in languages():
                with self._writing(), speaking(code):
                    await asyncio.to_thread(lessons)  # the first translation takes seconds
                    hand_out(lessons(), self.root, lesson, code)
                os.environ[VARIABLE] = code
                _announce_language(self.serverapp)
                self.finish({})
            case _:
                raise web.HTTPError(400, tr("The course has no such lesson or language."))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            said = tr(
                "Cannot write to {folder} ({reason}).", folder=self.root, reason=error.strerror
            )
            raise web.HTTPError(500, "%s", said) from error


class FontHandler(JupyterHandler):
    """The Chinese font, and a style sheet that puts it behind JupyterLab's own."""

    @web.authenticated
    def get(self, kind: str) -> None:
        self.set_header("Content-Type", "text/css" if kind == "css" else "font/ttf")
        self.finish(
            font.jupyter_style(font.face("font.ttf")) if kind == "css" else font.FILE.read_bytes()
        )


class Sessions(SessionManager):
    """Tells running kernels the language, and the new path of a notebook that has moved."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._notes = tempfile.TemporaryDirectory(prefix="mslab-", ignore_cleanup_errors=True)

    def get_kernel_env(self, path: str | None, name: Any = None) -> dict[str, str]:
        return super().get_kernel_env(path, name) | {progress.WHEREABOUTS: self._notes.name}

    async def update_session(self, session_id: str, **changes: Any) -> None:
        await super().update_session(session_id, **changes)
        session = await self.get_session(session_id=session_id)
        if session["type"] == "notebook" and session["path"].endswith(".ipynb"):
            connection = self.kernel_manager.get_kernel(session["kernel"]["id"]).connection_file
            notebook = Path(self.kernel_manager.root_dir, session["path"].strip("/"))
            self.note(Path(connection).name, str(notebook))

    def note(self, name: str, text: str) -> None:
        with suppress(OSError):  # answers under an old name still count for the lesson
            Path(self._notes.name).mkdir(0o700, exist_ok=True)
            write_whole(Path(self._notes.name, name), text.encode())


class Files(AsyncLargeFileManager):
    """Reads notebooks for the page and for exports. A file changes only when it is saved."""

    async def get(self, *args: Any, **kwargs: Any) -> Any:
        model = await super().get(*args, **kwargs)
        if model["type"] == "notebook" and model["content"]:
            reopening.add_verdicts(model["content"], _english_lessons)
            await asyncio.to_thread(renew_pictures, model["content"])
        return model


def _english_lessons() -> dict[str, bytes]:
    with speaking(ENGLISH):
        return lessons()


def _announce_language(server: Any) -> None:
    """To the tab's script, to running kernels, and to JupyterLab's own menus."""
    server.session_manager.note(VARIABLE, language())
    # JupyterLab has no setting for its default, and the user's would change their other labs too.
    packs = sorted(entry_points(group=translation_utils.JUPYTERLAB_LANGUAGEPACK_ENTRY).names)
    locale = next((each for each in packs if each.startswith(language())), ENGLISH)
    settings_utils.SYS_LOCALE = translations_handler.SYS_LOCALE = locale
    page = server.web_app.settings.setdefault("page_config_data", {})
    page.update(serverLocale=locale, mslabWords=contents.words())


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _link_jupyter_server_extension(server: Any) -> None:
    server.session_manager_class, server.contents_manager_class = Sessions, Files


def _load_jupyter_server_extension(server: Any) -> None:
    root = Path(server.root_dir)
    route = url_path_join(server.base_url, "mslab/contents")
    server.web_app.add_handlers(".*$", [(route, ContentsHandler, {"root": root})])
    server.config.HTMLExporter.preprocessors.append(reopening.for_export)
    # It would run last and wipe our styles, so `for_export` runs it first.
    server.config.CSSHTMLHeaderPreprocessor.enabled = False
    server.config.HTMLExporter.filters.update({"clean_html": reopening.clean_html})
    fonts = url_path_join(server.base_url, r"mslab/font\.(css|ttf)")
    server.web_app.add_handlers(".*$", [(fonts, FontHandler)])
    _announce_language(server)

    async def follow(logger: Any, schema_id: str, data: dict) -> None:
        """A folder needs no help: the stores of its notebooks are inside it."""
        if data["action"] in ("rename", "copy") and data["path"].endswith(".ipynb"):
            source, target = (root / data[end].strip("/") for end in ("source_path", "path"))
            with suppress(OSError):  # a store that stays behind still counts for its lesson
                copying = data["action"] == "copy"
                progress.hand_on(progress.store_of(source), target, copying=copying)

    server.event_logger.add_listener(
        schema_id=server.contents_manager.event_schema_id, listener=follow
    )
