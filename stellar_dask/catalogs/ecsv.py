"""The YAML header of ECSV. Gaia's `null` cells keep astropy from reading the body."""

from dataclasses import dataclass

import pyarrow as pa
import yaml

from stellar_dask.arrow import described
from stellar_dask.catalogs.faults import damaged

_NUMERIC = [
    *("bool", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]


@dataclass(frozen=True)
class EcsvHeader:
    delimiter: str
    columns: list[pa.Field]


def parse_header(text: str) -> EcsvHeader:
    try:
        # The base loader builds only strings, lists and dicts, whatever the tags say.
        header = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        columns = [
            described(
                column["name"],
                _arrow_type(column.get("datatype", "")),
                column.get("unit"),
                column.get("description"),
            )
            for column in header["datatype"]
        ]
        return EcsvHeader(header.get("delimiter", " "), columns)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise damaged("its ECSV header cannot be read") from error


def _arrow_type(datatype: str) -> pa.DataType:
    return pa.type_for_alias(datatype) if datatype in _NUMERIC else pa.string()
