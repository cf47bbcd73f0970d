"""A small TAP server on SQLite, for the faults that a real one will not stage."""

import itertools
import json
import math
import re
import sqlite3
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
from astropy.coordinates import angular_separation

STALL, HANG_UP = object(), object()
TIME_OUT = "Job timeout/aborted."


@dataclass
class Request:
    method: str
    path: str
    form: dict
    cookie: str
    query: str = ""  # The ADQL of the job that the request is about.

    @property
    def step(self):
        if self.method == "DELETE":
            return "delete"
        last = self.path.rpartition("/")[2]
        if last == "phase":
            return "start" if self.method == "POST" else "poll"
        return "submit" if last == "async" else last

    @property
    def is_piece(self):
        return self.step == "result" and "COUNT(" not in self.query


@dataclass
class Response:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds_per_byte: float = 0


def simulated_sources(rows=600):
    """Odd ids above 2^53, a third of them packed into one dense range."""
    random = np.random.default_rng(1)
    dense = 2**61 + np.arange(rows // 3) * 2
    sparse = random.integers(2**53, 2**62, rows - len(dense))
    parallax = random.uniform(1, 20, rows)
    return pd.DataFrame(
        {
            "source_id": np.sort(np.concatenate([dense, sparse]) | 1),
            "ra": random.uniform(0, 360, rows),
            "dec": random.uniform(-60, 60, rows),
            "parallax": parallax,
            "parallax_error": 0.02,
            "ruwe": 1.0,
            "phot_g_mean_mag": 14.7 - 5 * np.log10(parallax),
            "bp_rp": random.uniform(0.75, 0.9, rows),
            "teff_gspphot": np.where(np.arange(rows) % 4, 5700.0, np.nan),
            "pmra": random.normal(0, 30, rows),
        }
    )


def simulated_two_mass(sources):
    """ESA's three tables by their real names and keys, and the right answer.

    Of every eight sources one has no match, one shares its match with another, one
    has an upper limit in Ks, and one has a suspected duplicate in 2MASS.
    """
    rows = sources[["source_id"]].assign(oid=np.arange(len(sources)))
    rows["designation"] = [f"{oid:08d}+0000000" for oid in rows.oid]
    kind = rows.oid % 8
    for band, colour in (("j", 1.0), ("h", 1.3), ("ks", 1.4)):
        rows[f"{band}_m"] = (sources.phot_g_mean_mag - colour).astype("float32")
        rows[f"{band}_msigcom"] = np.float32(0.03125)
    rows.loc[kind == 2, "ks_msigcom"] = np.nan
    bands = list(rows.columns[3:])
    twins = rows[kind == 3].assign(designation=lambda f: f.designation + "A", j_m=0.0)
    both = pd.concat([rows, twins.astype(rows.dtypes)])
    neighbours = pd.DataFrame(
        {
            "source_id": rows.source_id,
            "clean_tmass_psc_xsc_oid": rows.oid,
            "original_ext_source_id": rows.designation,
            "number_of_mates": (kind == 1).astype("int64"),
        }
    )[kind != 0]
    duplicates = pd.DataFrame(
        {
            "original_psc_source_id": both.designation,
            "clean_tmass_psc_xsc_oid": both.oid,
        }
    )
    two_mass = both[["designation", *bands]].assign(ph_qual="AAA")
    rows.loc[kind < 2, bands] = np.nan
    return neighbours, duplicates, two_mass, rows[["source_id", *bands]]


class FakeArchive:
    """`fault(request, respond)` may stand in for an answer, or spoil it."""

    def __init__(self, tls=None, sources=None):
        self.fault = lambda request, respond: respond()
        self.row_limit, self.is_silent = math.inf, False
        self.units, self.logins, self.jobs, self.requests = {}, {}, {}, []
        self.most_jobs = 0
        # Off, so that faults are staged on jobs however few the rows.
        self.gives_rows_at_once = False
        # As ESA does: HTTP 408 at once, and this phase for a job.
        self.is_too_slow, self.slow_phase = lambda query: False, "ABORTED"
        self.timed_out = []
        self.closing, self._lock = threading.Event(), threading.Lock()
        self._job_numbers = itertools.count(1)
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.create_function("FLOOR", 1, math.floor)
        self._database.create_function("CONTAINS", 2, _contains)
        for shape in ("POINT", "CIRCLE"):
            self._database.create_function(shape, -1, lambda _, *at: json.dumps(at))
        for schema in ("TAP_SCHEMA", "gaiadr1", "gaiadr3", "gaiadr4", "external"):
            self._database.execute(f"ATTACH ':memory:' AS {schema}")
        self._database.execute(
            "CREATE TABLE TAP_SCHEMA.columns (table_name, column_name)"
        )
        self.sources = simulated_sources() if sources is None else sources
        self.add_table("gaiadr3.gaia_source", self.sources)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.archive = self
        self._server.handle_error = lambda *arguments: None  # A client that left.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        scheme, port = "https" if tls else "http", self._server.server_port
        self.url = f"{scheme}://127.0.0.1:{port}/tap-server/tap"
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._database.close()

    def heal(self):
        self.fault = lambda request, respond: respond()
        self.requests = []

    def add_table(self, name, frame):
        columns = ", ".join(f'"{column}"' for column in frame)
        self._database.execute(f"CREATE TABLE {name} ({columns})")
        self._database.executemany(
            f"INSERT INTO {name} VALUES ({', '.join('?' * frame.shape[1])})",
            frame.itertuples(index=False),
        )
        self._database.executemany(
            "INSERT INTO TAP_SCHEMA.columns VALUES (?, ?)", [(name, c) for c in frame]
        )

    def queries(self):
        return [each.form["QUERY"] for each in self.requests if each.step == "submit"]

    def respond(self, request):
        with self._lock:
            if request.step == "login":
                return self._log_in(request.form)
            if not request.path.startswith("/tap-server/tap/"):
                return Response(b"No such page", 404)
            if self.logins and request.cookie != "JSESSIONID=opened":
                return Response(b"Log in first", 401)
            if request.step == "sync":
                is_rows = not re.search(r"COUNT\(|TAP_SCHEMA", request.query)
                is_refused = is_rows and not self.gives_rows_at_once
                if is_refused or self.is_too_slow(request.query):
                    return Response(error_document(TIME_OUT), 408)
                return self._execute(request.form)
            if request.step == "submit":
                job_id = f"{next(self._job_numbers)}O"
                self.jobs[job_id] = {"form": request.form, "phase": "PENDING"}
                self.most_jobs = max(self.most_jobs, len(self.jobs))
                return Response(b"", 303, {"Location": f"{self.url}/async/{job_id}"})
            return self._about_job(request, _job_id(request.path))

    def _log_in(self, form):
        if self.logins.get(form["username"]) != form["password"]:
            return Response(f"Bad credentials {form}".encode(), 401)
        return Response(
            b"OK", 200, {"Set-Cookie": "JSESSIONID=opened; Path=/tap-server"}
        )

    def _about_job(self, request, job_id):
        if not (job := self.jobs.get(job_id)):
            return Response(b"No such job", 404)
        if request.step == "poll":
            return Response(job["phase"].encode())
        if request.step == "start" and self.is_too_slow(request.query):
            self.timed_out.append(request.query)
            words = "Maximum execution time (60 s) reached. Job aborted."
            job["answer"], job["phase"] = Response(words.encode()), self.slow_phase
        elif request.step == "start":
            job["answer"] = self._execute(job["form"])
            job["phase"] = "COMPLETED" if job["answer"].status == 200 else "ERROR"
        elif request.step == "delete":
            del self.jobs[job_id]
        else:
            return Response(job["answer"].body)
        return Response(b"", 303, {"Location": f"{self.url}/async"})

    def _execute(self, form):
        sql = re.sub(r"SELECT TOP (\d+) ([^)]*)", r"SELECT \2 LIMIT \1", form["QUERY"])
        try:
            cursor = self._database.execute(sql)
        except sqlite3.Error as error:
            return Response(error_document(str(error)), 500)
        rows, limit = cursor.fetchall(), min(self.row_limit, int(form["MAXREC"]))
        names = [column[0] for column in cursor.description]
        overflows = len(rows) >= limit and not self.is_silent
        return Response(self._votable(names, rows, limit, overflows))

    def _votable(self, names, rows, limit, overflows):
        """With upper-case IDs beside the names, as ESA's archive has."""
        fields = []
        for at, name in enumerate(names):
            kind = next((type(row[at]) for row in rows if row[at] is not None), None)
            kind = kind or (int if name.endswith("_id") else float)
            datatype = {int: '"long"', float: '"double"', str: '"char" arraysize="*"'}
            fields.append(
                f"<FIELD ID={quoteattr(name.upper())} name={quoteattr(name)} "
                f'datatype={datatype[kind]} unit="{self.units.get(name, "")}"/>'
            )
        body = "".join(
            "<TR>{}</TR>\n".format(
                "".join(f"<TD>{'' if c is None else escape(str(c))}</TD>" for c in row)
            )
            for row in rows[:limit]
        )
        data = f"<DATA><TABLEDATA>{body}</TABLEDATA></DATA>"
        table = f"<TABLE>{''.join(fields)}{data}</TABLE>"
        return _document(status("OK") + table + status("OVERFLOW") * overflows)


def status(value, words=""):
    return f'<INFO name="QUERY_STATUS" value="{value}">{escape(words)}</INFO>'


def error_document(words):
    return _document(status("ERROR", words))


def _document(content):
    resource = f'<RESOURCE type="results">{content}</RESOURCE>'
    return f'<?xml version="1.0"?><VOTABLE version="1.4">{resource}</VOTABLE>'.encode()


def _contains(point, circle):
    *centre, radius = np.radians(json.loads(circle))
    return int(angular_separation(*np.radians(json.loads(point)), *centre) < radius)


def _job_id(path):
    return path.partition("/async/")[2].partition("/")[0]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        archive = self.server.archive
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        form, cookie = dict(parse_qsl(body)), self.headers.get("Cookie", "")
        job = archive.jobs.get(_job_id(self.path), {"form": form})
        query = job["form"].get("QUERY", "")
        request = Request(self.command, self.path, form, cookie, query)
        archive.requests.append(request)
        response = archive.fault(request, lambda: archive.respond(request))
        if response is STALL:
            archive.closing.wait()
        if response in (STALL, HANG_UP):
            return
        self.send_response(response.status)
        headers = {"Content-Length": len(response.body)} | response.headers
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if not response.seconds_per_byte:
            self.wfile.write(response.body)
            return
        for byte in response.body:
            self.wfile.write(bytes([byte]))
            if archive.closing.wait(response.seconds_per_byte):
                return

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass
