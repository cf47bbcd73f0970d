"""Logins: over TLS, to the right host only, and never written down."""

import ssl

import pytest
import trustme

from stellar_dask.archive.settings import (
    HOST_VARIABLE,
    PASSWORD_VARIABLE,
    USER_VARIABLE,
    ArchiveSettings,
    find_credentials,
)
from stellar_dask.errors import ArchiveError, SettingsError
from tests.archive.fake import FakeArchive, Response
from tests.archive.support import assert_same_rows

PASSWORD = "s3cret&=word"


@pytest.fixture
def archive(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
    server = FakeArchive(tls)
    server.logins["ada"] = PASSWORD
    yield server
    server.close()


@pytest.fixture
def environment(monkeypatch):
    monkeypatch.setenv(USER_VARIABLE, "ada")
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setenv(HOST_VARIABLE, "127.0.0.1")
    return monkeypatch


@pytest.mark.parametrize("origin", ["environment", "file"])
def test_a_login_is_used_and_leaves_no_trace(
    archive, fetch, tmp_path, capfd, request, origin
):
    if origin == "file":
        (tmp_path / "login").write_bytes(f"\ufeffada\r\n{PASSWORD}\r\n\r\n".encode())
        fetch(credentials_file=str(tmp_path / "login"))
    else:
        request.getfixturevalue("environment")
        fetch()
    assert_same_rows(fetch.rows(), archive.sources)
    assert capfd.readouterr() == ("", "")
    written = b"".join(path.read_bytes() for path in fetch.folder.iterdir())
    for secret in ("s3cret", "JSESSIONID"):
        assert secret.encode() not in written + "".join(fetch.said).encode()


REDIRECT = {"Location": "/login?error", "Set-Cookie": "JSESSIONID=anonymous"}


@pytest.mark.parametrize(
    "reply",
    [None, Response(b"OK"), Response(b"", 503), Response(b"", 204)]
    + [Response(b"", status, REDIRECT) for status in (302, 303, 307)],
)
def test_a_failed_login_stops_the_fetch(archive, fetch, environment, reply):
    environment.setenv(PASSWORD_VARIABLE, "s3cret, mistyped")
    archive.fault = lambda request, respond: reply or respond()
    with pytest.raises(ArchiveError, match=r"The login at .* failed") as raised:
        fetch()
    assert "s3cret" not in str(raised.value)
    assert [request.step for request in archive.requests] == ["login"]


def test_the_environments_login_goes_to_no_other_host(archive, fetch, environment):
    environment.delenv(HOST_VARIABLE)
    with pytest.raises(ArchiveError, match=r"denied access \(HTTP 401\): Log in first"):
        fetch()
    assert [request.step for request in archive.requests] == ["sync"]
    assert any(f"{HOST_VARIABLE}=127.0.0.1" in line for line in fetch.said)
    assert find_credentials(ArchiveSettings(where="1=1"), fetch.said.append)


def test_an_untrusted_certificate_is_not_retried(archive, fetch, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(
        ArchiveError, match=r"Cannot connect.*certificate verify failed"
    ):
        fetch()
    assert not any("Trying again" in line for line in fetch.said)


def test_unusable_credentials_are_refused(tmp_path, environment):
    def find(**settings):
        return find_credentials(ArchiveSettings(where="1=1", **settings), [].append)

    environment.setenv(HOST_VARIABLE, "archive.invalid")
    with pytest.raises(SettingsError, match="not encrypted"):
        find(tap_url="http://archive.invalid/tap")
    with pytest.raises(SettingsError, match="No such file"):
        find(credentials_file=str(tmp_path / "login"))
    (tmp_path / "login").write_text(f"ada:{PASSWORD}")
    with pytest.raises(SettingsError, match="two lines"):
        find(credentials_file=str(tmp_path / "login"))
    environment.delenv(PASSWORD_VARIABLE)
    with pytest.raises(SettingsError, match="Set both"):
        find()
