"""HTTP to one TAP service, with deadlines and retries, for us and for astroquery."""

import io
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self, TypeVar
from urllib.parse import urlsplit

import requests
import tenacity
import urllib3
from astroquery.utils.tap.conn.tapconn import TapConn
from astroquery.utils.tap.core import TapPlus

from stellar_dask import __version__
from stellar_dask.archive import responses
from stellar_dask.archive.responses import NotFoundError, StoppedError, TransientError
from stellar_dask.archive.settings import Credentials
from stellar_dask.callbacks import Log
from stellar_dask.errors import ArchiveError

T = TypeVar("T")

ATTEMPTS = 6
LONGEST_SILENCE_SECONDS = 90.0
LONGEST_PAUSE_SECONDS = 120.0
_BUSY = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Reply:
    """A whole response, in the shape that astroquery expects of `http.client`."""

    status: int
    reason: str
    headers: Mapping[str, str]
    content: bytes

    def read(self) -> bytes:
        return self.content

    def getheaders(self) -> list[tuple[str, str]]:
        return list(self.headers.items())


class Connection:
    """Shared by all of a fetch's threads; `close` makes them give up."""

    def __init__(self, url: str, timeout_seconds: float, log: Log) -> None:
        self.url = url
        self.timeout_seconds = timeout_seconds
        self.log = log
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"stellar-dask/{__version__}"
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()
        self._session.close()

    def pause(self, seconds: float) -> None:
        if self._closed.wait(seconds):
            raise StoppedError

    def tap(self) -> TapPlus:
        """An astroquery client that sends through us. One thread may use it."""
        parts = urlsplit(self.url)
        server_context, _, tap_context = parts.path.rpartition("/")
        connection = TapConn(
            parts.scheme == "https",
            parts.hostname,
            server_context=server_context or None,
            tap_context=tap_context,
            connhandler=_Handler(self, f"{parts.scheme}://{parts.netloc}"),
        )
        return TapPlus(connhandler=connection, client_id="stellar-dask")

    def log_in(self, credentials: Credentials) -> None:
        """Try once only: repeating a wrong password can lock an account."""
        log = logging.getLogger("astroquery")
        was_disabled, log.disabled = log.disabled, True  # It prints on success.
        try:
            self.tap().login(user=credentials.user, password=credentials.password)
            if not self._session.cookies:
                raise ArchiveError("no session")
        except (ArchiveError, requests.RequestException) as error:
            # The server's words are left out, as they may repeat the password.
            is_down = isinstance(error, TransientError)
            raise ArchiveError(
                f"The login at {self.url} failed: "
                + ("the service is unavailable. " if is_down else "it was refused. ")
                + f"Check the name and password in {credentials.origin}."
            ) from None
        finally:
            log.disabled = was_disabled

    def retrying(
        self,
        action: Callable[[], T],
        fault: type[ArchiveError] = TransientError,
        attempts: int = ATTEMPTS,
    ) -> T:
        """Repeat `action`, ever more slowly, while it meets this kind of fault."""
        # Not tenacity's return value, which it would keep in a reference cycle.
        outcome: list[T] = []
        try:
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(fault),
                stop=tenacity.stop_after_attempt(attempts),
                wait=self._back_off,
                sleep=self.pause,
                before_sleep=self._announce_retry,
                reraise=True,
            )(lambda: outcome.append(action()))
            return outcome.pop()
        except fault as error:
            raise ArchiveError(
                f"The archive at {self.url} failed {attempts} times: {error}. Try "
                "again later, or use another service (--service, --tap-url)."
            ) from error

    def _back_off(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = error.retry_after_seconds if isinstance(error, TransientError) else 0.0
        own = min(2.0 ** (state.attempt_number - 1), self.timeout_seconds / 20)
        return min(max(own, asked), LONGEST_PAUSE_SECONDS, self.timeout_seconds)

    def _announce_retry(self, state: tenacity.RetryCallState) -> None:
        self.pause(0)
        error = state.outcome and state.outcome.exception()
        self.log(f"Archive: {error}. Trying again in {state.upcoming_sleep:.2g} s.")

    def send(
        self,
        method: str,
        url: str,
        form: Mapping[str, str] | str | None = None,
        follow_redirects: bool = True,
        seconds: float = math.inf,
    ) -> Reply:
        """One attempt at a request. Anything but a usable reply raises."""
        self.pause(0)
        seconds = min(seconds, self.timeout_seconds)
        deadline = time.monotonic() + seconds
        silence = min(seconds, LONGEST_SILENCE_SECONDS)
        kind = {"Content-Type": "application/x-www-form-urlencoded"} if form else {}
        try:
            with self._session.request(
                method,
                url,
                data=form,
                headers=kind,
                timeout=silence,
                allow_redirects=follow_redirects,
                stream=True,
            ) as response:
                content = self._content(response, deadline)
                moved = [r for r in response.history if r.status_code in (301, 302)]
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise self._broken(error, silence) from error
        if moved and form and response.url.endswith("/sync"):
            # Such a redirect drops the query, so the reply would only mislead.
            raise ArchiveError(
                f"{self.url} has moved. Use --tap-url {response.url[: -len('/sync')]}"
            )
        reply = Reply(response.status_code, response.reason, response.headers, content)
        self._require_usable(reply, url)
        return reply

    def _content(self, response: requests.Response, deadline: float) -> bytes:
        content = io.BytesIO()
        while block := response.raw.read1(1 << 20, decode_content=True):
            content.write(block)
            self.pause(0)
            if time.monotonic() > deadline:
                raise TransientError(
                    f"its response took over {self.timeout_seconds:g} s (--timeout)"
                )
        return content.getvalue()

    def _broken(self, error: Exception, silence_seconds: float) -> ArchiveError:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        if isinstance(cause, TimeoutError):
            return TransientError(
                f"it timed out after {silence_seconds:g} s of silence"
            )
        # Only the innermost cause is shown: the others name any proxy's address.
        words = getattr(cause, "strerror", None) or type(cause).__name__
        if isinstance(cause, ValueError):  # A bad certificate or a bad address.
            return ArchiveError(f"Cannot connect to {self.url} ({words}). Check it.")
        return TransientError(f"the connection failed ({words})")

    def _require_usable(self, reply: Reply, url: str) -> None:
        status = reply.status
        if status == HTTPStatus.OK and responses.is_web_page(reply.content):
            raise TransientError(
                "it sent a web page, as during maintenance: "
                + responses.server_words(reply.content)[:200]
            )
        if status < HTTPStatus.BAD_REQUEST:
            return
        words = responses.server_words(reply.content)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise ArchiveError(
                f"{self.url} denied access (HTTP {status}): {words}. Check your login."
            )
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise NotFoundError(f"There is no {url} (HTTP {status}). Check --tap-url.")
        # A job's own documents would say the same each time.
        if url.endswith(("/error", "/result")) and responses.is_time_out(words):
            raise responses.refusal(words)
        # ESA answers a bad query with status 500, which no retry would fix.
        is_explained = responses.reported_error(reply.content) is not None
        if status in _BUSY and not (status == 500 and is_explained):
            wait = reply.headers.get("Retry-After", "")
            seconds = float(wait) if wait.isdecimal() else 0.0
            raise TransientError(f"it returned HTTP {status}: {words[:200]}", seconds)
        raise responses.refusal(words)


class _Handler:
    """Stands in for astroquery's connections, which have no timeout and no proxy."""

    def __init__(self, connection: Connection, origin: str) -> None:
        self._connection = connection
        self._origin = origin

    def get_connection(self, **ignored: object) -> Self:
        return self

    get_connection_secure = get_connection

    def request(self, method: str, path: str, body: str, headers: object) -> None:
        self._reply = self._connection.send(
            method, self._origin + path, body, follow_redirects=False
        )

    def getresponse(self) -> Reply:
        if self._reply.status not in (HTTPStatus.OK, HTTPStatus.SEE_OTHER):
            raise TransientError(
                f"it returned HTTP {self._reply.status}, as when it has moved or is "
                "closed for maintenance"
            )
        return self._reply
