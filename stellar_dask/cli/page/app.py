"""The page's two routes. It keeps no state, runs no script and loads nothing else."""

import io
from pathlib import PurePath

from flask import Flask, Response, request, send_file
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.utils import secure_filename

from stellar_dask.api.estimator import Estimator
from stellar_dask.api.star import ENOUGH, estimate_star
from stellar_dask.cli.page.diagram import draw_diagram
from stellar_dask.cli.page.form import GROUPS, read_form
from stellar_dask.cli.page.upload import estimate_upload
from stellar_dask.errors import InputError
from stellar_dask.pages import render_page

MOST_UPLOAD_BYTES = 20_000_000
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'"
)


def create_app(estimator: Estimator) -> Flask:
    page = _Page(estimator)
    app = Flask(__name__, static_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=MOST_UPLOAD_BYTES,
        # Another site's name, pointed at this machine, must not reach the page.
        TRUSTED_HOSTS=["127.0.0.1", "localhost"],
    )
    app.get("/")(page.one_star)
    app.post("/")(page.many_stars)
    app.register_error_handler(RequestEntityTooLarge, page.too_large)
    app.after_request(_with_policy)
    return app


class _Page:
    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.diagram = draw_diagram(estimator)

    def one_star(self) -> tuple[str, int]:
        if not request.args:
            return self._render(), 200
        values, mistakes = read_form(request.args)
        if mistakes:
            return self._render(mistakes=mistakes), 400
        answer = estimate_star(self.estimator, values)
        return self._render(answer=answer), 400 if answer.lacks_inputs else 200

    def many_stars(self) -> Response | tuple[str, int]:
        upload = request.files.get("table")
        if not upload:
            return self._render(upload_mistake="Choose a CSV file first."), 400
        try:
            content = estimate_upload(self.estimator, upload)
        except InputError as error:
            return self._render(upload_mistake=str(error)), 400
        stem = PurePath(secure_filename(upload.filename or "")).stem or "stars"
        name = f"{stem}_estimates.csv"
        return send_file(io.BytesIO(content), "text/csv", True, download_name=name)

    def too_large(self, _: Exception) -> tuple[str, int]:
        mistake = "The file is too large for this page. Use `stellar-dask run` for it."
        return self._render(upload_mistake=mistake), 413

    def _render(self, **outcome: object) -> str:
        return render_page(
            "calculator.html",
            groups=GROUPS,
            typed=request.args,
            enough=ENOUGH,
            diagram=self.diagram,
            model=self.estimator.model,
            most_megabytes=MOST_UPLOAD_BYTES // 10**6,
            **{"answer": None, "mistakes": {}, "upload_mistake": None} | outcome,
        )


def _with_policy(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = _POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
