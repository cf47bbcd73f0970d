"""Every fault ends in a whole result, or in a clear error with finished pieces kept."""

import gzip
import itertools
import re
import signal
import socket
import subprocess
import time

import pytest

from stellar_dask.errors import ArchiveError
from tests.archive.fake import HANG_UP, STALL, Response, error_document, status
from tests.archive.support import assert_same_rows
from tests.support import COMMAND, cli

MAINTENANCE = b"<!DOCTYPE html><html><body><h1>Down for maintenance</h1></body></html>"


def edited(edit, **headers):
    return lambda respond: Response(edit(respond().body), headers=headers)


def cut(respond):
    body = respond().body
    return Response(body[: len(body) // 2], headers={"Content-Length": len(body)})


def after_table(info):
    return edited(lambda body: body.replace(b"</TABLE>", b"</TABLE>" + info.encode()))


def last_row_dropped(body):
    return body[: body.rindex(b"<TR>")] + body[body.rindex(b"</TABLEDATA>") :]


# What the server does, and what the user is told if it never stops doing it.
TRANSPORT_FAULTS = {
    "stall": (lambda respond: STALL, "timed out"),
    "trickle": (lambda _: Response(b" " * 999, seconds_per_byte=0.02), "took over"),
    "hang up": (lambda respond: HANG_UP, "connection failed"),
    "500": (lambda respond: Response(b"Quota is full", 500), "500: Quota is full"),
    "503": (lambda respond: Response(MAINTENANCE, 503), "503: Down for maintenance"),
    "maintenance": (lambda respond: Response(MAINTENANCE), "Down for maintenance"),
}
ANSWER_FAULTS = {
    "cut": (cut, "connection failed"),
    "cut with no length": (
        edited(lambda body: body[: body.rindex(b"<TR>")], **{"Content-Length": None}),
        "truncated",
    ),
    "cut gzip": (edited(lambda body: gzip.compress(body)[:-20]), "truncated"),
    "empty": (edited(lambda body: b""), "truncated"),
    "error after the table": (after_table(status("ERROR", "Lost DB")), "Lost DB"),
    "result lost": (lambda respond: Response(b"", 404), "lost the job"),
    "no rows": (edited(lambda body: re.sub(rb"<TR>.*</TR>", b"", body)), "gave 0"),
    "a row twice": (
        edited(lambda body: re.sub(rb"<TR>.*</TR>", rb"\g<0>\g<0>", body, count=1)),
        "truncated or wrong",
    ),
}
FAULTS = TRANSPORT_FAULTS | ANSWER_FAULTS
QUICK = {"piece_rows": 200, "timeout_seconds": 0.5}


def staged(fault, applies, skip=0, times=None):
    """The fault, for those matching requests that come after the first `skip`."""
    numbers = itertools.count(-skip)

    def meddle(request, respond):
        if applies(request) and 0 <= next(numbers) < (times or float("inf")):
            return fault(respond)
        return respond()

    return meddle


def is_piece(request):
    return request.is_piece


def is_step(step):
    return lambda request: request.step == step


@pytest.mark.parametrize("name", FAULTS)
def test_a_passing_fault_in_a_download_costs_no_row(archive, fetch, name):
    archive.fault = staged(FAULTS[name][0], is_piece, times=1)
    fetch(**QUICK)
    assert_same_rows(fetch.rows(), archive.sources)
    assert not archive.jobs


@pytest.mark.parametrize("step", ["sync", "submit", "start", "poll", "delete"])
@pytest.mark.parametrize("name", ["hang up", "503", "maintenance"])
def test_a_passing_fault_at_any_other_step_is_retried(archive, fetch, name, step):
    archive.fault = staged(FAULTS[name][0], is_step(step), times=1)
    fetch(timeout_seconds=0.5)
    assert_same_rows(fetch.rows(), archive.sources)
    assert not archive.jobs
    assert any("Trying again" in line for line in fetch.said)


@pytest.mark.parametrize("name", FAULTS)
def test_a_lasting_fault_is_named_and_the_rerun_fetches_the_rest(archive, fetch, name):
    fault, words = FAULTS[name]
    archive.fault = staged(fault, is_piece, skip=1)
    with pytest.raises(ArchiveError, match=words) as raised:
        fetch(**QUICK, parallel_jobs=1)
    assert "Finished pieces are kept" in str(raised.value)
    kept = fetch.pieces()
    assert len(kept) == 1
    assert fetch.is_incomplete
    assert sum(map(is_piece, archive.requests)) <= 1 + 6

    archive.heal()
    fetch(**QUICK)
    assert_same_rows(fetch.rows(), archive.sources)
    assert kept.items() < fetch.pieces().items()
    assert sum(map(is_piece, archive.requests)) == len(fetch.pieces()) - 1
    assert not archive.jobs


@pytest.mark.parametrize("is_silent", [False, True])
@pytest.mark.parametrize("limit", [40, 599, 600])
def test_a_row_limit_is_found_and_worked_around(archive, fetch, limit, is_silent):
    archive.row_limit, archive.is_silent = limit, is_silent
    fetch(parallel_jobs=8)
    assert_same_rows(fetch.rows(), archive.sources)


def test_a_silently_cut_grid_of_counts_loses_no_row(archive, fetch):
    # One row in each cell, so that the cut grid adds up to just what a query gives.
    sparse = archive.sources.assign(source_id=range(10**9, 601 * 10**9, 10**9))
    archive.add_table("gaiadr3.sparse", sparse)
    archive.row_limit, archive.is_silent = 100, True
    fetch(table="gaiadr3.sparse", piece_rows=200)
    assert_same_rows(fetch.rows(), sparse)


@pytest.mark.parametrize(
    "fault", [edited(last_row_dropped), after_table(status("OVERFLOW"))]
)
def test_a_server_that_never_gives_a_whole_answer_is_given_up_on(archive, fetch, fault):
    archive.fault = staged(fault, is_piece)
    with pytest.raises(ArchiveError, match="truncated or wrong"):
        fetch(where="parallax > 19", parallel_jobs=8)
    assert not fetch.pieces()


def test_the_right_number_of_the_wrong_rows_is_refused(archive, fetch):
    first = str(archive.sources.source_id[0]).encode()
    archive.fault = staged(edited(lambda body: body.replace(first, b"7")), is_piece)
    with pytest.raises(ArchiveError, match="but gave 7 to"):
        fetch()


@pytest.mark.parametrize(
    "edit",
    [
        gzip.compress,
        lambda body: re.sub(rb'(?<= name=)"[a-z_]+"', lambda m: m[0].upper(), body),
    ],
    ids=["gzip", "upper-case names"],
)
def test_answers_in_other_guises_are_read(archive, fetch, edit):
    archive.fault = staged(edited(edit), is_step("result"))
    fetch(piece_rows=200, keep=["pmra"])
    assert_same_rows(fetch.rows(), archive.sources)
    assert set(fetch.rows()) == set(archive.sources)


def test_a_bad_query_gets_the_servers_words_and_no_retry(archive, fetch):
    with pytest.raises(ArchiveError, match="no such column: paralax"):
        fetch(where="paralax > 5")
    assert len(archive.queries()) == 1
    assert not archive.jobs
    fetch(where="parallax > 5")  # The mended request may use the same folder.
    assert_same_rows(fetch.rows(), archive.sources.query("parallax > 5"))


def test_an_explained_500_is_not_retried(archive, fetch):
    refusal = Response(error_document("Filesystem quota <exceeded>"), 500)
    archive.fault = staged(lambda respond: refusal, is_step("submit"))
    with pytest.raises(ArchiveError, match="quota <exceeded>"):
        fetch()
    assert len(archive.queries()) == 1


def test_retry_after_is_honoured(archive, fetch):
    busy = Response(b"Slow down", 429, {"Retry-After": "1"})
    archive.fault = staged(lambda respond: busy, is_step("sync"), times=1)
    fetch()
    assert (
        "Archive: it returned HTTP 429: Slow down. Trying again in 1 s." in fetch.said
    )


def is_quick_count(request):
    return request.step == "sync" and "TAP_SCHEMA" not in request.query


def test_slow_counts_become_jobs(archive, fetch):
    archive.fault = staged(lambda respond: STALL, is_quick_count)
    archive.row_limit, archive.is_silent = 150, True
    fetch(**QUICK)
    assert_same_rows(fetch.rows(), archive.sources)
    assert sum(map(is_quick_count, archive.requests)) == 1


def test_a_slow_job_meets_its_deadline_and_is_reattached(archive, fetch):
    slow = staged(lambda _: Response(b"EXECUTING"), is_step("poll"), skip=1)
    archive.fault = lambda r, respond: STALL if is_quick_count(r) else slow(r, respond)
    with pytest.raises(ArchiveError, match=r"still EXECUTING after 0\.3 s"):
        fetch(timeout_seconds=0.3)
    [count] = archive.queries()
    archive.heal()
    fetch()
    assert "COUNT(*)" in count
    assert count not in [request.form.get("QUERY") for request in archive.requests]
    assert_same_rows(fetch.rows(), archive.sources)


@pytest.mark.parametrize("fate", ["stuck", "expired"])
def test_a_noted_job_that_will_never_end_is_replaced(archive, fetch, fate):
    archive.fault = staged(lambda _: Response(b"QUEUED"), is_step("poll"))
    with pytest.raises(ArchiveError, match="QUEUED"):
        fetch(timeout_seconds=0.3)
    archive.heal()
    if fate == "stuck":
        archive.jobs["1O"]["phase"] = "EXECUTING"
    else:
        archive.jobs.clear()
    fetch(timeout_seconds=0.3)
    assert_same_rows(fetch.rows(), archive.sources)
    assert not archive.jobs


def test_wrong_addresses_are_named(archive, fetch):
    with pytest.raises(ArchiveError, match=r"HTTP 404.*--tap-url"):
        fetch(tap_url=archive.url.replace("tap-server", "other"))
    moved = Response(b"", 301, {"Location": f"{archive.url}/sync"})
    archive.fault = lambda request, _: moved if "old" in request.path else Response()
    with pytest.raises(ArchiveError, match=f"has moved. Use --tap-url {archive.url}$"):
        fetch(tap_url=archive.url.replace("tap-server", "old"))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/tap"
        with pytest.raises(ArchiveError, match="Connection refused"):
            fetch(tap_url=url, timeout_seconds=0.3)


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_fetch_is_refused_by_run_and_then_resumed(archive, fetch, death):
    archive.fault = staged(lambda respond: STALL, is_piece, skip=2)
    command = ["fetch", "--tap-url", archive.url, "--where", "parallax > 0"]
    command += ["--piece-rows", "100", "-o", str(fetch.folder)]
    process = subprocess.Popen([COMMAND, *command], stderr=subprocess.PIPE, text=True)
    try:
        deadline = time.monotonic() + 120
        while sum(map(is_piece, archive.requests)) < 2 + 3:
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        process.send_signal(death)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    finally:
        process.kill()
    kept, running = fetch.pieces(), [j["form"]["QUERY"] for j in archive.jobs.values()]
    assert (len(kept), len(running)) == (2, 3)
    refusal = cli("run", fetch.folder, "-o", fetch.folder.parent / "out", code=1)
    assert "unfinished fetch" in refusal.stderr

    archive.heal()
    done = cli(*command)
    assert "600 of 600 rows" in done.stderr
    assert_same_rows(fetch.rows(), archive.sources)
    assert kept.items() < fetch.pieces().items()
    assert not set(running) & set(archive.queries())
    assert not archive.jobs
    assert {p.name for p in fetch.folder.iterdir()} == {"_fetch.json", *fetch.pieces()}
