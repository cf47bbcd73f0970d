"""Options that several commands share."""

from typing import Annotated

import typer

from stellar_dask.errors import SettingsError

ResultFolder = Annotated[
    str, typer.Argument(metavar="OUT", help="A folder that `run` wrote.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Start a local cluster of N workers."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask scheduler.")
]
ModelFile = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="A model from `train`, in place of the default."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=THEIRS", help="Take the file's column THEIRS as NAME."),
]
Units = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=UNIT", help="The unit in which the file gives NAME."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Further columns to copy to the result."),
]
Constants = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Give every row this value of NAME."),
]
Extra = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="Add age, density, logg, distance, teff, luminosity, ag, or all.",
    ),
]
ParallaxOffset = Annotated[
    float | None,
    typer.Option(
        metavar="MAS",
        help="Zero point to subtract in place of the default; 0 if already corrected.",
    ),
]
DataDir = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="Folder of training files, in place of STELLAR_DASK_DATA or the cache.",
    ),
]
OverwriteFiles = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace files in DIR that are edited or from another program.",
    ),
]
Partial = Annotated[
    bool, typer.Option("--partial", help="Accept the rows of an unfinished result.")
]


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """Repeated NAME=VALUE options as a mapping."""
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = (word.strip() for word in text.partition("="))
        if not (name and equals):
            raise SettingsError(f"{option} {text}: write it as NAME=VALUE.")
        if found.setdefault(name, value) != value:
            raise SettingsError(f"{option} gives {name} twice. Keep one.")
    return found


def names(texts: list[str] | None) -> list[str] | None:
    """Repeated or comma-separated names as a list."""
    found = [name.strip() for text in texts or () for name in text.split(",")]
    return list(dict.fromkeys(filter(None, found))) or None
