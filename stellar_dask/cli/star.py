"""One star: `stellar-dask star` in the terminal, and `serve` as a local page."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from stellar_dask.cli import options
from stellar_dask.display import QUANTITIES
from stellar_dask.errors import InputError, SettingsError, missing_extra
from stellar_dask.inputs import INPUTS

if TYPE_CHECKING:
    from stellar_dask.api.star import Answer

_SHORT_FLAGS = {"phot_g_mean_mag": ["--g"]}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _with_an_option_for_each_input(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a command's options from its signature."""
    *own, _ = inspect.signature(command).parameters.values()
    added = []
    for each in (each for each in INPUTS.values() if each.is_typed):
        helps = {each.name: f"{each.description}.", each.error_name: "Its error."}
        for name in filter(None, helps):
            flags = [*_SHORT_FLAGS.get(name, ()), _flag(name)]
            unit = each.plain_unit.upper() or "X"
            option = typer.Option(None, *flags, metavar=unit, help=helps[name])
            kind = inspect.Parameter.KEYWORD_ONLY
            added.append(
                inspect.Parameter(name, kind, default=option, annotation=float | None)
            )
    command.__signature__ = inspect.Signature([*added, *own])  # type: ignore[attr-defined]
    return command


@_with_an_option_for_each_input
def star(
    *,
    parallax_offset: options.ParallaxOffset = None,
    model: options.ModelFile = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result's columns as JSON.")
    ] = False,
    **typed: float | None,
) -> None:
    """Estimate one star's mass, radius, type, age and more.

    Give --teff with --luminosity or --logg; or --g with --bp-rp or --teff, and
    --parallax or --distance. Whatever else you know narrows the answer.

    \b
    Examples:
      stellar-dask star --teff 5772 --luminosity 1
      stellar-dask star --g 8.19 --bp-rp 2.83 --parallax 547 --json
    """
    from stellar_dask.api.estimator import Estimator
    from stellar_dask.api.star import estimate_star, mistakes

    values = {name: value for name, value in typed.items() if value is not None}
    if found := mistakes(values):
        lines = (f"{_flag(n)} {values[n]:g}: {found[n]}" for n in found)
        raise SettingsError("\n".join(lines))
    answer = estimate_star(Estimator.load(model, parallax_offset, ["all"]), values)
    if answer.lacks_inputs:
        raise SettingsError(f"Too few inputs. {_what_to_add(values)}")
    if as_json:
        print(json.dumps(answer.row, indent=1))
    elif answer.has_estimates:
        _print_answer(answer)
    if not answer.has_estimates:
        status = answer.status
        raise InputError(f"No estimate ({status.word}). {status.description}.")


def _what_to_add(values: Mapping[str, float]) -> str:
    from stellar_dask.api.star import ENOUGH, missing_inputs

    sets = missing_inputs(values.keys()) if values else []
    if not sets:
        return f"Give {ENOUGH}, as in: --teff 5772 --luminosity 1"
    ways = (", and ".join(" or ".join(map(_flag, g)) for g in each) for each in sets)
    return f"Add {'; or '.join(ways)}."


def _print_answer(answer: "Answer") -> None:
    def line(label: str, text: str) -> None:
        print(f"{label:<17}{text}")

    for name, (median, *bounds) in answer.estimates.items():
        interval = f"  (68% interval: {' to '.join(bounds)})" if bounds else ""
        line(QUANTITIES[name].title, f"{median} {QUANTITIES[name].unit}{interval}")
    for place, (word, probability) in enumerate(answer.probabilities.items()):
        line("" if place else "Type", f"{word} {probability:.0%}")
    line("From", answer.route)
    for title, inputs in answer.inputs.items():
        line(title, ", ".join(each.name for each in inputs))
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
        from stellar_dask.cli.page.app import create_app
        from stellar_dask.cli.page.server import PageServer
    except ModuleNotFoundError as error:
        raise missing_extra("serve", "The page") from error
    from stellar_dask.api.estimator import Estimator

    app = create_app(Estimator.load(model, parallax_offset, ["all"]))
    try:
        server = PageServer(app, port)
    except OSError as error:
        raise SettingsError(
            f"Cannot listen on port {port}: {error.strerror}. Give another with --port."
        ) from error
    print(f"Open {server.url} (Ctrl-C stops the server)", flush=True)
    try:
        server.run()
    finally:
        server.close()
