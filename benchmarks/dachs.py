"""Load and serve tables with the DaCHS of .ci/install-dachs. Needs root."""

import fcntl
import hashlib
import io
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

INPUTS = Path("/var/gavo/inputs")
_SQL_TYPES = {"int64": "bigint", "double": "double precision", "float": "real"}
_SQL_TYPES |= {"string": "text", "large_string": "text"}
# As ESA's archive spells them, by the start of a column's name.
_UNITS = {
    "parallax_over": "",
    "parallax": "mas",
    "radius": "solRad",
    "mass": "solMass",
    "ra": "deg",
    "dec": "deg",
    "pm": "mas.yr**-1",
    "phot_bp_rp_excess": "",
    "phot": "mag",
    "bp_rp": "mag",
    "ag": "mag",
    "teff": "K",
    "logg": "log(cm.s**-2)",
    "mh": "'dex'",
}
_SERVER_SETTINGS = """
[general]
stateDir: {state}
[web]
bindAddress: 127.0.0.1
serverPort: {port}
serverURL: http://127.0.0.1:{port}
[async]
defaultMAXREC: {row_limit}
hardMAXREC: {row_limit}
maxTAPRunning: 4
"""


@contextmanager
def tap_server(row_limit: int) -> Iterator[str]:
    """The URL of a DaCHS on a free port, which cuts every answer at `row_limit`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as state:
        shutil.chown(state, "gavo")
        settings = Path(state, "gavo.rc")
        settings.write_text(
            _SERVER_SETTINGS.format(state=state, port=port, row_limit=row_limit)
        )
        environment = os.environ | {"GAVOCUSTOM": str(settings)}
        subprocess.run(["dachs", "serve", "start"], env=environment, check=True)
        try:
            # It is listening once it has noted its id.
            deadline = time.monotonic() + 60
            while not Path(state, "web.pid").exists() and time.monotonic() < deadline:
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/tap"
        finally:
            subprocess.run(["dachs", "serve", "stop"], env=environment, check=True)


def load_tables(schema: str, tables: Mapping[str, pa.Table]) -> None:
    """Publish `tables`, each keyed by its first column, unless they are there."""
    descriptor = _descriptor(schema, tables)
    texts = {name: _csv(table) for name, table in tables.items()}
    digest = hashlib.sha256(b"".join([descriptor.encode(), *texts.values()]))
    folder = INPUTS / schema
    folder.mkdir(exist_ok=True)
    stamp = folder / "loaded"
    with (INPUTS / ".loading").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == digest.hexdigest():
            return
        stamp.unlink(missing_ok=True)
        (folder / "q.rd").write_text(descriptor)
        _as_owner("dachs", "imp", f"{schema}/q")
        for name, text in texts.items():
            # DaCHS's own importer handles one row at a time.
            copy = f"COPY {schema}.{name} FROM STDIN CSV HEADER"
            _as_owner(
                "psql", "gavo", "-c", copy, "-c", f"ANALYZE {schema}.{name}", stdin=text
            )
        stamp.write_text(digest.hexdigest())


def _csv(table: pa.Table) -> bytes:
    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text)
    return text.getvalue()


def _as_owner(*command: str, stdin: bytes = b"") -> None:
    done = subprocess.run(
        ["runuser", "-u", "dachsroot", "--", *command],
        input=stdin,
        capture_output=True,
        cwd="/",
    )
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr).decode())


def _descriptor(schema: str, tables: Mapping[str, pa.Table]) -> str:
    def column(field: pa.Field) -> str:
        unit = next(
            (u for start, u in _UNITS.items() if field.name.startswith(start)), ""
        )
        kind = _SQL_TYPES[str(field.type)]
        is_id = field.name == "source_id"
        attributes = f'type="{kind}" unit="{unit}" required="{is_id}"'
        return f'<column name="{field.name}" {attributes}/>'

    definitions = "".join(
        f'<table id="{name}" onDisk="True" adql="True" '
        f'primary="{table.column_names[0]}">'
        f"{''.join(map(column, table.schema))}</table>"
        for name, table in tables.items()
    )
    makes = "".join(f'<make table="{name}"/>' for name in tables)
    return (
        f'<resource schema="{schema}"><meta name="title">Test rows</meta>'
        f'<meta name="description">For tests and benchmarks.</meta>{definitions}'
        f'<data id="import">{makes}</data></resource>'
    )
