"""What to fetch, from which service and under which login."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from stellar_dask.archive.releases import named_release, query_release, share_ids
from stellar_dask.callbacks import Log
from stellar_dask.errors import SettingsError
from stellar_dask.schema import INTERVAL_ENDS
from stellar_dask.storage import is_local
from stellar_dask.strict import StrictSettings

_FLAME = {
    f"{quantity}_flame{side}": f"{quantity}_flame{side}"
    for quantity in ("mass", "radius")
    for side in INTERVAL_ENDS
}
_DR3 = ("gaiadr3.gaia_source", "gaiadr3.astrophysical_parameters", _FLAME)

_IDENTIFIER = r'([A-Za-z]\w*|"[^"\'\n]+")'

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

VARIABLE_PREFIX = "STELLAR_DASK_ARCHIVE_"
USER_VARIABLE = f"{VARIABLE_PREFIX}USER"
PASSWORD_VARIABLE = f"{VARIABLE_PREFIX}PASSWORD"
HOST_VARIABLE = f"{VARIABLE_PREFIX}HOST"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Service:
    """A TAP address, its table of sources, and where it keeps FLAME's results."""

    tap_url: str
    table: str
    flame_table: str
    flame_columns: dict[str, str]  # Our name: theirs.


SERVICES = {
    "esa": Service("https://gea.esac.esa.int/tap-server/tap", *_DR3),
    "ari": Service("https://gaia.ari.uni-heidelberg.de/tap", *_DR3),
    "vizier": Service(
        "https://tapvizier.cds.unistra.fr/TAPVizieR/tap",
        '"I/355/gaiadr3"',
        '"I/355/paramp"',
        {
            f"{ours}_flame{side}": f"{prefix}{theirs}-Flame"
            for ours, theirs in (("mass", "Mass"), ("radius", "Rad"))
            for side, prefix in (("", ""), ("_lower", "b_"), ("_upper", "B_"))
        },
    ),
}


@dataclass(frozen=True)
class Pace:
    parallel_jobs: int
    piece_rows: int


_USUAL_PACE = Pace(3, 200_000)
# ESA cuts anonymous answers at 50,000 rows, and all anonymous users share its 100 jobs.
_ESA_ANONYMOUS_PACE = Pace(3, 45_000)
_ESA_SIGNED_IN_PACE = Pace(4, 200_000)  # Of the user's 5 jobs.


def _table_name(name: str) -> str:
    # A shell takes the quotes off VizieR's "I/355/gaiadr3".
    if re.fullmatch(r"\w+(/[\w+.-]+)+", name):
        return f'"{name}"'
    if not re.fullmatch(rf"{_IDENTIFIER}(\.{_IDENTIFIER}){{0,2}}", name):
        raise ValueError(f"{name!r} is not a table's name, as gaiadr3.gaia_source is")
    return name


TableName = Annotated[Text, AfterValidator(_table_name)]


class Join(StrictSettings):
    """Columns of another table, matched to each source by its id."""

    table: TableName
    columns: Annotated[tuple[Text, ...], Field(min_length=1)]


class ArchiveSettings(StrictSettings):
    cone: tuple[float, float, float] | None = None  # RA, Dec and radius, in degrees.
    where: Text | None = None
    ids: Text | None = None
    id_column: Text | None = None
    query: Text | None = None

    service: str = "esa"
    tap_url: Text | None = None
    table: TableName | None = None
    release: Annotated[str, Field(pattern=r"^E?DR\d$")] | None = None
    columns: dict[str, str] = Field(default_factory=dict)  # Our name: the table's.
    units: dict[str, str] = Field(default_factory=dict)
    join: tuple[Join, ...] = ()
    flame: bool = False
    infrared: bool = False

    credentials_file: Text | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=7 * 86400)] = 7200.0
    parallel_jobs: Annotated[int, Field(ge=1, le=16)] | None = None
    piece_rows: Annotated[int, Field(ge=10, le=3_000_000)] | None = None

    @field_validator("cone")
    @classmethod
    def _on_the_sky(cls, cone: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if cone and not (
            0 <= cone[0] <= 360 and -90 <= cone[1] <= 90 and 0 < cone[2] <= 180
        ):
            raise ValueError(
                "give RA (0 to 360), Dec (-90 to 90) and a radius (above 0, up to "
                "180), all in degrees"
            )
        return cone

    @field_validator("service")
    @classmethod
    def _known_service(cls, name: str) -> str:
        if name.lower() not in SERVICES:
            raise ValueError(f"choose from {', '.join(SERVICES)}, or give a TAP URL")
        return name.lower()

    @field_validator("tap_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query or parts.fragment:
            # The address is written to messages and to the provenance.
            raise ValueError("give a plain URL, with no credentials or query in it")
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or parts.port == 0
        ):
            raise ValueError("give a URL that starts with https:// or http://")
        return re.sub(r"/a?sync$", "", url.rstrip("/"))

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        kinds = (self.cone or self.where, self.ids, self.query)
        if sum(map(bool, kinds)) != 1:
            raise ValueError(
                "say which rows to fetch in one way: cone and/or where, ids, or query"
            )
        if self.query and (self.table or self.join or self.flame or self.infrared):
            raise ValueError(
                "a query names its own tables: drop table, join, flame and infrared"
            )
        if self.id_column and not self.ids:
            raise ValueError("id_column goes with ids")
        return self

    @model_validator(mode="after")
    def _one_release(self) -> Self:
        table = self.source_table
        is_gaias = re.match(r'(?i)gaiae?dr\d\.|"I/', table) and not self.query
        named = named_release(table) if is_gaias else None
        if named and not share_ids(named, self.source_release):
            raise ValueError(
                f"{table} is Gaia {named}'s: name a table of {self.release}, or drop "
                "release"
            )
        return self

    @property
    def service_url(self) -> str:
        return self.tap_url or SERVICES[self.service].tap_url

    @property
    def source_table(self) -> str:
        usual = SERVICES[self.service].table
        if self.release and not share_ids(self.release, "DR3"):
            usual = usual.replace("gaiadr3.", f"gaia{self.release.lower()}.")
        return self.table or usual

    @property
    def source_release(self) -> str:
        """The release that the table's ids belong to."""
        if self.query:
            return self.release or query_release(self.query) or "DR3"
        return self.release or named_release(self.source_table) or "DR3"

    def pace(self, is_logged_in: bool) -> Pace:
        """The user's choices, or else what suits the service and the login."""
        pace = _USUAL_PACE
        if urlsplit(self.service_url).hostname == _esa_host():
            pace = _ESA_SIGNED_IN_PACE if is_logged_in else _ESA_ANONYMOUS_PACE
        return Pace(
            self.parallel_jobs or pace.parallel_jobs, self.piece_rows or pace.piece_rows
        )

    def relative_to(self, folder: str | os.PathLike[str]) -> Self:
        """These settings with their files looked for from `folder`."""
        paths = {"ids": self.ids, "credentials_file": self.credentials_file}
        return self.model_copy(
            update={
                key: str(Path(folder, os.path.expanduser(path)))
                for key, path in paths.items()
                if path and is_local(path)
            }
        )


def _esa_host() -> str:
    return str(urlsplit(SERVICES["esa"].tap_url).hostname)


@dataclass(frozen=True)
class Credentials:
    user: str = field(repr=False)
    password: str = field(repr=False)
    origin: str


def find_credentials(settings: ArchiveSettings, log: Log) -> Credentials | None:
    """The login for this service, or None to fetch anonymously."""
    service = urlsplit(settings.service_url)
    if settings.credentials_file:
        credentials = _from_file(settings.credentials_file)
    elif found := _from_environment():
        credentials = found
        # Otherwise any job file could have the password sent to a host of its own.
        host = os.environ.get(HOST_VARIABLE) or _esa_host()
        if host.lower() not in (service.hostname, service.netloc):
            log(
                f"Not logging in: the login in the environment is for {host}. To use "
                f"it here, set {HOST_VARIABLE}={service.hostname}."
            )
            return None
    else:
        return None
    if service.scheme != "https" and service.hostname not in _LOOPBACK:
        raise SettingsError(
            f"{settings.service_url} is not encrypted, so the password is not sent. "
            "Use the service's https:// address."
        )
    return credentials


def _from_environment() -> Credentials | None:
    user, password = os.environ.get(USER_VARIABLE), os.environ.get(PASSWORD_VARIABLE)
    origin = f"{USER_VARIABLE} and {PASSWORD_VARIABLE}"
    if user and password:
        return Credentials(user, password, origin)
    if user or password:
        raise SettingsError(f"Set both {origin}, or neither.")
    return None


def _from_file(path: str) -> Credentials:
    layout = "It needs two lines of UTF-8 text: your user name, then your password."
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not a credentials file. {layout}") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) != 2:
        raise SettingsError(f"{path} is not a credentials file. {layout}")
    return Credentials(lines[0], lines[1], path)


@contextmanager
def login_hidden() -> Iterator[None]:
    """Workers and batch jobs inherit the environment, and have no use for a login."""
    names = [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)
