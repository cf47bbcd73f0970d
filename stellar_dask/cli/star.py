"""One star: `stellar-dask star` in the terminal, and `serve` as a local page."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stellar_dask.cli import options
from stellar_dask.errors import InputError, SettingsError, missing_extra

if TYPE_CHECKING:
    from stellar_dask.api.star import Answer

Number = float | None
_UNITS = {"mass": "Msun", "radius": "Rsun"}

LOOPBACK = "127.0.0.1"


def _option(unit: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=unit, help=help)


def star(
    context: typer.Context,
    teff: Annotated[Number, _option("K", "Effective temperature.")] = None,
    teff_error: Annotated[Number, _option("K", "Its error.")] = None,
    luminosity: Annotated[Number, _option("LSUN", "Luminosity, linear.")] = None,
    luminosity_error: Annotated[Number, _option("LSUN", "Its error.")] = None,
    logg: Annotated[Number, _option("DEX", "Surface gravity, log of cm/s2.")] = None,
    logg_error: Annotated[Number, _option("DEX", "Its error.")] = None,
    feh: Annotated[Number, _option("DEX", "Metallicity, [Fe/H].")] = None,
    feh_error: Annotated[Number, _option("DEX", "Its error.")] = None,
    phot_g_mean_mag: Annotated[
        Number, _option("MAG", "Gaia's G.", "--g", "--phot-g-mean-mag")
    ] = None,
    bp_rp: Annotated[Number, _option("MAG", "Gaia's BP - RP.")] = None,
    parallax: Annotated[Number, _option("MAS", "Parallax.")] = None,
    parallax_error: Annotated[Number, _option("MAS", "Its error.")] = None,
    distance: Annotated[Number, _option("PC", "Distance, for a parallax.")] = None,
    distance_error: Annotated[Number, _option("PC", "Its error.")] = None,
    av: Annotated[Number, _option("MAG", "Extinction in V.")] = None,
    av_error: Annotated[Number, _option("MAG", "Its error.")] = None,
    ebv: Annotated[Number, _option("MAG", "Reddening, E(B-V).")] = None,
    ebv_error: Annotated[Number, _option("MAG", "Its error.")] = None,
    ra: Annotated[Number, _option("DEG", "Position, to guess the extinction.")] = None,
    dec: Annotated[Number, _option("DEG", "Position.")] = None,
    ruwe: Annotated[Number, _option("X", "Gaia's RUWE.")] = None,
    teff_gspphot: Annotated[Number, _option("K", "GSP-Phot's temperature.")] = None,
    ag_gspphot: Annotated[Number, _option("MAG", "GSP-Phot's extinction.")] = None,
    parallax_offset: options.ParallaxOffset = None,
    model: options.ModelFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result's columns as JSON.")
    ] = False,
) -> None:
    """Estimate one star's mass, radius and type.

    Give --teff with --luminosity or --logg; or --g with --bp-rp or --teff, and
    --parallax or --distance. Whatever else you know narrows the answer.

    \b
    Examples:
      stellar-dask star --teff 5772 --luminosity 1
      stellar-dask star --g 8.19 --bp-rp 2.83 --parallax 547 --json
    """
    from stellar_dask.api.estimator import Estimator
    from stellar_dask.api.star import ENOUGH, estimate_star, mistakes
    from stellar_dask.schema import INPUT_COLUMNS

    given = context.params.items()
    values = {
        n: value for n, value in given if n in INPUT_COLUMNS and value is not None
    }
    if found := mistakes(values):
        lines = (f"--{n.replace('_', '-')} {values[n]:g}: {found[n]}" for n in found)
        raise SettingsError("\n".join(lines))
    answer = estimate_star(Estimator.load(model, parallax_offset), values)
    if answer.lacks_inputs:
        raise SettingsError(
            f"Too few inputs. Give {ENOUGH}, as in: --teff 5772 --luminosity 1"
        )
    if as_json:
        print(json.dumps(answer.row, indent=1))
    elif answer.has_estimates:
        _print_answer(answer)
    if not answer.has_estimates:
        status = answer.status
        raise InputError(f"No estimate ({status.word}). {status.description}.")


def _print_answer(answer: "Answer") -> None:
    def line(label: str, text: str) -> None:
        print(f"{label:<17}{text}")

    for name, (median, lower, upper) in answer.intervals.items():
        text = f"{median} {_UNITS[name]}  (68% interval: {lower} to {upper})"
        line(name.capitalize(), text)
    for place, (word, probability) in enumerate(answer.probabilities.items()):
        line("" if place else "Type", f"{word} {probability:.0%}")
    for label, text in answer.adopted.items():
        line(label, text)
    line("From", answer.route)
    for caveat in answer.caveats:
        line("Note", caveat)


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
