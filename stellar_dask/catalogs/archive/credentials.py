"""The user's login, and the rule for where it may be sent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from stellar_dask.callbacks import Say
from stellar_dask.catalogs.archive.services import SERVICES
from stellar_dask.catalogs.archive.settings import ArchiveSettings
from stellar_dask.errors import SettingsError

VARIABLE_PREFIX = "STELLAR_DASK_ARCHIVE_"
USER_VARIABLE = f"{VARIABLE_PREFIX}USER"
PASSWORD_VARIABLE = f"{VARIABLE_PREFIX}PASSWORD"
HOST_VARIABLE = f"{VARIABLE_PREFIX}HOST"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class Credentials:
    user: str = field(repr=False)
    password: str = field(repr=False)
    origin: str


def find_credentials(settings: ArchiveSettings, say: Say) -> Credentials | None:
    """The login for this service, or None to fetch anonymously."""
    service = urlsplit(settings.service_url)
    if settings.credentials_file:
        credentials = _from_file(settings.credentials_file)
    elif found := _from_environment():
        credentials = found
        # Otherwise any job file could have the password sent to a host of its own.
        host = os.environ.get(HOST_VARIABLE) or urlsplit(SERVICES["esa"].tap_url).netloc
        if host.lower() not in (service.hostname, service.netloc):
            say(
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


@contextmanager
def login_hidden() -> Iterator[None]:
    """Workers and batch jobs inherit the environment, and have no use for a login."""
    names = [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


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
        raise SettingsError(f"{path} is no credentials file. {layout}") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) != 2:
        raise SettingsError(f"{path} is no credentials file. {layout}")
    return Credentials(lines[0], lines[1], path)
