"""The FROM clause: a table of sources, and what is joined to it by id."""

import difflib
import re
from collections.abc import Collection, Mapping

from stellar_dask.archive import releases
from stellar_dask.archive.settings import SERVICES, ArchiveSettings
from stellar_dask.archive.tap import Client
from stellar_dask.catalogs.columns.matching import named_column
from stellar_dask.catalogs.columns.names import INFRARED_BANDS
from stellar_dask.errors import ArchiveError, InputError, SettingsError
from stellar_dask.inputs import INPUTS

PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]*")
INFRARED_COLUMNS = (*INFRARED_BANDS, *(INPUTS[b].error_name for b in INFRARED_BANDS))

_NEIGHBOURS = "gaiadr3.tmass_psc_xsc_best_neighbour"
_DUPLICATES, _DUPLICATES_KEY = "gaiadr3.tmass_psc_xsc_join", "clean_tmass_psc_xsc_oid"
_TWO_MASS = "gaiadr1.tmass_original_valid"
# By DR4's draft data model, these tables have the inputs that left gaia_source.
_DR4_INPUTS = {"gaiadr4.ap_xp": "_gspphot", "gaiadr4.ap_class": "classprob_"}


class JoinedTables:
    """Every column on offer, and the joins that the settings and the inputs need."""

    def __init__(
        self, client: Client, settings: ArchiveSettings, wanted: Collection[str]
    ) -> None:
        self._client, self._settings = client, settings
        self._table = settings.source_table
        self._own = self._columns(self._table, "Name the table with --table")
        self._joined: dict[str, str] = {}
        self._clauses: list[str] = []
        self._counted: list[str] = []
        self.release = self._release()
        self.asked_for: list[str] = []  # The joined columns that the user wants.
        for join in settings.join:
            columns = {_plain(name): name for name in join.columns}
            self._join_by_id(join.table, columns, "Check [[archive.join]]")
            self.asked_for += columns
        self._counted += self._clauses  # A user's table may repeat a source.
        if settings.flame:
            service = SERVICES[settings.service]
            self._join_by_id(service.flame_table, service.flame_columns, "Drop --flame")
            self.asked_for += service.flame_columns
        if self._table.lower().startswith("gaiadr4."):
            self._join_dr4_inputs(wanted)
        if settings.infrared and not set(INFRARED_BANDS) <= set(self.references):
            self._join_two_mass()

    @property
    def references(self) -> dict[str, str]:
        """How ADQL names each column."""
        prefix = f"{self._table}." * bool(self._clauses)
        return {name: prefix + text for name, text in self._own.items()} | self._joined

    @property
    def source(self) -> str:
        return " ".join([self._table, *self._clauses])

    @property
    def counted_source(self) -> str:
        """Without the joins that add no row, unless the condition may need them."""
        words = set(re.findall(r"\w+", (self._settings.where or "").lower()))
        words |= {"ra", "dec", *map(str.lower, self._settings.columns.values())}
        if words & self._joined.keys():
            return self.source
        return " ".join([self._table, *self._counted])

    def _release(self) -> str:
        settings = self._settings
        if releases.DR4_COLUMN not in self._own or settings.source_release == "DR4":
            return settings.source_release
        if settings.ids or settings.release:
            raise SettingsError(
                f"{self._table} has {releases.DR4_COLUMN}, so it is Gaia DR4's and "
                f"not {settings.source_release}'s. Give --release DR4."
            )
        return "DR4"

    def _join_dr4_inputs(self, wanted: Collection[str]) -> None:
        for table, mark in _DR4_INPUTS.items():
            lacking = [n for n in wanted if mark in n and n not in self.references]
            listed = self._client.column_names(table) if lacking else []
            if columns := {name: name for name in listed if name in lacking}:
                self._join_by_id(table, dict(sorted(columns.items())), "Try again")

    def _join_two_mass(self) -> None:
        advice = "Drop --infrared"
        self._require_same_release(_NEIGHBOURS, {})
        neighbours = self._columns(_NEIGHBOURS, advice)
        # With mates, several of Gaia's sources share the light of one of 2MASS's.
        alone = " WHERE number_of_mates = 0" * ("number_of_mates" in neighbours)
        # The best neighbour's own name, since the key of its duplicates repeats rows.
        is_named = "original_ext_source_id" in neighbours
        link = "original_ext_source_id" if is_named else _DUPLICATES_KEY
        name = self._join(
            _NEIGHBOURS + alone, "source_id", self._id, {"tmass_key": link}
        )
        if not is_named:
            columns = {"tmass_key": "original_psc_source_id"}
            name = self._join(_DUPLICATES, _DUPLICATES_KEY, name["tmass_key"], columns)
        theirs = self._columns(_TWO_MASS, advice)
        offered = [*INFRARED_COLUMNS, *({"ph_qual"} & theirs.keys())]
        columns = {each: existing_column(each, theirs, _TWO_MASS) for each in offered}
        self._joined |= self._join(_TWO_MASS, "designation", name["tmass_key"], columns)

    def _join_by_id(self, table: str, columns: Mapping[str, str], advice: str) -> None:
        self._require_same_release(table, {})
        theirs = self._columns(table, advice)
        self._require_same_release(table, theirs)
        selected = {
            name: theirs[existing_column(column, theirs, table)]
            for name, column in columns.items()
        }
        key = self._id_among(theirs, table)
        self._joined |= self._join(table, key, self._id, selected)

    def _require_same_release(self, table: str, columns: Collection[str]) -> None:
        is_dr4 = releases.DR4_COLUMN in columns
        if theirs := "DR4" if is_dr4 else releases.named_release(table):
            releases.require_one_release(self._table, self.release, table, theirs)

    def _join(
        self, rows: str, key: str, equal_to: str, columns: Mapping[str, str]
    ) -> dict[str, str]:
        """Add a clause, and give the references of its columns."""
        alias = f"joined_{len(self._clauses) + 1}"
        selected = ", ".join(f"{text} AS {name}" for name, text in columns.items())
        # A subquery hides the table's other columns, which would make a user's
        # condition on teff_gspphot, say, ambiguous.
        self._clauses.append(
            f"LEFT OUTER JOIN (SELECT {key} AS {alias}_id, {selected} FROM {rows}) "
            f"AS {alias} ON {equal_to} = {alias}.{alias}_id"
        )
        return {name: f"{alias}.{name}" for name in columns}

    @property
    def _id(self) -> str:
        return f"{self._table}.{self._id_among(self._own, self._table)}"

    def _id_among(self, references: Mapping[str, str], table: str) -> str:
        chosen = self._settings.columns.get("source_id", "")
        for name in (chosen, "source_id", "Source"):
            if column := named_column(list(references), name):
                return references[column]
        raise InputError(f"{table} has no source_id to join by.")

    def _columns(self, table: str, advice: str) -> dict[str, str]:
        listed = self._client.column_names(table)
        if not listed:
            raise ArchiveError(
                f"The archive lists no table {table} in its TAP_SCHEMA. {advice}, or "
                "check the service's address."
            )
        return {
            name.strip('"'): name
            if PLAIN_NAME.fullmatch(name)
            else '"{}"'.format(name.strip('"').replace('"', '""'))
            for name in listed
        }


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower(), flags=re.ASCII).strip("_")


def existing_column(name: str, columns: Collection[str], table: str) -> str:
    if column := named_column(list(columns), name):
        return column
    near = difflib.get_close_matches(name, list(columns), n=3)
    hint = f"Did you mean {' or '.join(near)}?" if near else "Check its spelling."
    raise SettingsError(f"{table} has no column '{name}'. {hint}")
