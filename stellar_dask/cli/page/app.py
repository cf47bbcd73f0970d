"""The page's routes. It runs no script and loads nothing else."""

import io
import secrets
from collections import deque
from collections.abc import Mapping
from urllib.parse import urlencode

from flask import Flask, Response, request, send_file
from werkzeug.exceptions import RequestEntityTooLarge

from stellar_dask.api.estimator import Estimator
from stellar_dask.api.star import ENOUGH, Answer, estimate_star
from stellar_dask.cli.page.diagram import draw_diagram
from stellar_dask.cli.page.form import FIELDS, GROUPS, fields_to_blame, read_form
from stellar_dask.cli.page.upload import Upload, estimate_upload
from stellar_dask.errors import InputError
from stellar_dask.inputs import INFRARED
from stellar_dask.pages import render_page
from stellar_dask.results.report.counts import count_tables

MOST_UPLOAD_BYTES = 20_000_000
MOST_REQUEST_BYTES = MOST_UPLOAD_BYTES + 20_000  # The form's other fields come too.
DOWNLOADS_KEPT = 3
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'"
)

Page = tuple[str, int]


def create_app(estimator: Estimator) -> Flask:
    page = _Page(estimator)
    app = Flask(__name__, static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES,
        # Another site's name, pointed at this machine, must not reach the page.
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],
    )
    app.get("/")(page.one_star)
    app.post("/")(page.many_stars)
    app.get("/download/<token>")(page.download)
    app.register_error_handler(RequestEntityTooLarge, page.too_large)
    app.after_request(_with_policy)
    return app


class _Page:
    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.diagram = draw_diagram(estimator)
        self.downloads: deque[tuple[str, Upload]] = deque(maxlen=DOWNLOADS_KEPT)

    def one_star(self) -> Page:
        if not request.args:
            return self._render({}), 200
        answer, mistakes = self._star(request.args)
        is_wrong = mistakes or answer is None or answer.lacks_inputs
        page = self._render(request.args, answer=answer, mistakes=mistakes)
        return page, 400 if is_wrong else 200

    def many_stars(self) -> Response | Page:
        file, typed = request.files.get("table"), request.form
        if not file:
            return self._with_star(typed, upload_mistake="Choose a file first."), 400
        try:
            upload = estimate_upload(self.estimator, file.filename or "", file.read())
        except InputError as error:
            return self._with_star(typed, upload_mistake=str(error)), 400
        # A program such as curl gets the file itself.
        if "text/html" not in request.accept_mimetypes.values():
            return _attachment(upload)
        token = secrets.token_urlsafe()
        self.downloads.append((token, upload))
        tables = count_tables(upload.counts)
        return self._with_star(typed, upload=upload, token=token, tables=tables), 200

    def download(self, token: str) -> Response | Page:
        if upload := dict(self.downloads.copy()).get(token):
            return _attachment(upload)
        mistake = "That download is no longer kept. Send the file again."
        return self._render({}, upload_mistake=mistake), 404

    def too_large(self, _: Exception) -> Page:
        mistake = "The file is too large for this page. Use `stellar-dask run` for it."
        return self._with_star(request.args, upload_mistake=mistake), 413

    def _star(self, typed: Mapping[str, str]) -> tuple[Answer | None, dict[str, str]]:
        values, mistakes = read_form(typed)
        answer = None if mistakes else estimate_star(self.estimator, values)
        mistakes = fields_to_blame(answer) if answer else mistakes
        return answer, {name: mistakes[name] for name in FIELDS if name in mistakes}

    def _with_star(self, typed: Mapping[str, str], **outcome: object) -> str:
        """An upload leaves the star in the form, with its estimate if it has one."""
        answer, _ = self._star(typed)
        shown = answer if answer and answer.has_estimates else None
        return self._render(typed, answer=shown, **outcome)

    def _render(self, typed: Mapping[str, str], **outcome: object) -> str:
        filled = {name: typed[name] for name in ("name", *FIELDS) if typed.get(name)}
        nothing = dict.fromkeys(["answer", "upload", "upload_mistake"])
        return render_page(
            "calculator.html",
            groups=GROUPS,
            folded=INFRARED,
            fields=FIELDS,
            typed=filled,
            query=urlencode(filled),
            enough=ENOUGH,
            diagram=self.diagram,
            model=self.estimator.model,
            most_megabytes=MOST_UPLOAD_BYTES // 10**6,
            **{**nothing, "mistakes": {}, **outcome},
        )


def _attachment(upload: Upload) -> Response:
    content = io.BytesIO(upload.content)
    return send_file(content, "text/csv", True, download_name=upload.download_name)


def _with_policy(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
