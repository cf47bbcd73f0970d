"""`stellar-dask serve`: the one-star calculator as a local page."""

from typing import Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.errors import SettingsError, missing_extra

LOOPBACK = "127.0.0.1"


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")
    ] = 8000,
    parallax_offset: options.ParallaxOffset = None,
    model: options.ModelFile = None,
) -> None:
    """Offer the one-star calculator as a local page.

    The page also takes a small CSV file. Only this machine can reach it.

    \b
    Example:
      stellar-dask serve --port 8000
    """
    try:
        from waitress.server import create_server

        from stellar_dask.cli.page.app import MOST_UPLOAD_BYTES, create_app
    except ModuleNotFoundError as error:
        raise missing_extra("serve", "The page") from error
    from stellar_dask.api.estimator import Estimator

    app = create_app(Estimator.load(model, parallax_offset))
    try:
        # Up to this size a file is received, so that the page can say it is too large.
        server = create_server(
            app, host=LOOPBACK, port=port, max_request_body_size=10 * MOST_UPLOAD_BYTES
        )
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on port {port}: {error.strerror}. Give another with --port."
        ) from error
    bound = server.effective_port  # type: ignore[union-attr]
    print(f"Open http://{LOOPBACK}:{bound}/ (Ctrl-C stops the server)", flush=True)
    try:
        server.run()
    finally:
        server.close()
