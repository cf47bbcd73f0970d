"""Find the errors and bounds that belong to a value, and to no other."""

import re
from collections.abc import Iterator

from stellar_dask.catalogs.columns import names
from stellar_dask.catalogs.columns.headings import Heading, is_known, value_keys
from stellar_dask.catalogs.columns.hints import is_about_a_value
from stellar_dask.catalogs.columns.matching import Match, Matcher, ambiguity
from stellar_dask.catalogs.columns.names import Rule, key
from stellar_dask.inputs import INPUTS

Pair = tuple[Match, Match]
# With the stem L, `eL` and `e_L` are errors, but `el` is an elevation.
_MARKED_E = re.compile(r"e[A-Z]|[eE][\W_]|.*[\W_][eE]$")


class Companions:
    """The columns that give one value's uncertainty.

    Any that are spelled with the value's name in its own case shut out the others.
    """

    def __init__(self, matcher: Matcher, value: Match) -> None:
        self._matcher, self._value = matcher, value
        self._name = value.rule.name
        self._error_name = INPUTS[self._name].error_name
        self._is_strict = True
        self._is_strict = bool(self._errors() or self._bounds() or self._offsets())

    def error(self) -> Match | None:
        """The column with the symmetric error."""
        name = self._error_name
        if self._matcher.is_settled(name):
            return self._matcher.explicit(name)
        found = self._errors()
        found = [each for each in found if each.heading.column == name] or found
        if len(found) > 1:
            raise ambiguity(name, [each.heading.column for each in found])
        return found[0] if found else self._standard(name)

    def bounds(self) -> list[Match | None]:
        """The columns with the lower and upper bounds, each of them or None."""
        sides = [f"{self._name}_{side}" for side in ("lower", "upper")]
        return [
            self._matcher.explicit(name)
            if self._matcher.is_settled(name)
            else match or self._standard(name)
            for name, match in zip(sides, self._bounds() or (None, None), strict=True)
        ]

    def offsets(self) -> Pair | None:
        """The columns with the errors downwards and upwards."""
        return None if self._matcher.is_settled(self._error_name) else self._offsets()

    def _standard(self, name: str) -> Match | None:
        """A column under our name for it, unless it is that of another of that name."""
        among, own = self._value.among, self._value.heading
        if name.endswith("_error") or any(h != own for h in among.spelled(self._name)):
            return None
        return self._matcher.find(name)

    def _errors(self) -> list[Match]:
        for patterns in names.ERROR_PATTERNS:
            for stem, rule in self._stems():
                if found := self._built_on(stem, rule, patterns):
                    return found
        own = self._value.heading.stem
        for joint in re.finditer("_", own):  # As in TEFF_ERR_APOGEE and zgr_e_teff.
            parts = own[: joint.start()], own[joint.end() :]
            spellings = " ".join(key(word.join(parts)) for word in names.ERROR_WORDS)
            if found := list(map(self._match, self._value.among.spelled(spellings))):
                return found
        return self._cased(names.VIZIER_SCATTER)

    def _bounds(self) -> Pair | None:
        pair = self._pair(names.VIZIER_BOUNDS, names.BOUND_PATTERNS)
        value = self._value
        for middle, *ends in () if pair else names.PERCENTILE_WORDS:
            before, found, after = key(value.heading.stem).rpartition(middle)
            lower, upper = (value.among.spelled(before + end + after) for end in ends)
            if found and lower and upper:
                return self._match(lower[0]), self._match(upper[0])
        return pair

    def _offsets(self) -> Pair | None:
        return self._pair(names.VIZIER_OFFSETS, names.OFFSET_PATTERNS)

    def _pair(self, cased: tuple[str, str], patterns: str) -> Pair | None:
        pairs = [list(map(self._cased, cased))] + [
            [self._built_on(stem, rule, side) for side in pattern.split(",")]
            for stem, rule in self._stems()
            for pattern in patterns.split()
        ]
        return next(((low[0], high[0]) for low, high in pairs if low and high), None)

    def _match(self, heading: Heading, rule: Rule | None = None) -> Match:
        return Match(heading, rule or self._value.rule, self._value.among)

    def _cased(self, patterns: str) -> list[Match]:
        spellings = patterns.replace("{}", self._value.heading.stem.replace(" ", "_"))
        return list(map(self._match, self._value.among.spelled(spellings, cased=True)))

    def _stems(self) -> Iterator[tuple[str, Rule]]:
        """Names that a value's errors may be built on: its own, then its synonyms."""
        value = self._value
        yield value.heading.stem, value.rule
        if self._is_strict:
            return
        for rule in (Rule(self._name, self._name), *self._matcher.rules(self._name)):
            for spelling in rule.spellings.split():
                if not value.among.spelled(spelling):
                    yield spelling, rule

    def _built_on(self, stem: str, rule: Rule, patterns: str) -> list[Match]:
        found = self._value.among.spelled(patterns.replace("{}", key(stem)))
        return [self._match(h, rule) for h in found if self._belongs(h, stem, rule)]

    def _belongs(self, heading: Heading, stem: str, rule: Rule) -> bool:
        own, short = key(heading.stem), key(stem)
        is_bare_e = (own == f"e{short}" and len(short) < 2) or (
            own == f"{short}e" and len(short) < 3
        )
        if is_bare_e and not _MARKED_E.match(heading.stem):
            return False
        if own == f"{short}e" and own in value_keys():
            return False  # As logTe is a temperature, and not the error of logT.
        if stem in heading.stem and stem == self._value.heading.stem:
            return True
        if self._is_strict or (
            rule.cased and len(short) < 2 and stem not in heading.stem
        ):
            return False
        written = re.search(re.escape(stem), heading.stem, re.IGNORECASE)
        return not written or not self._has_rival(written[0])

    def _has_rival(self, written: str) -> bool:
        """Whether another value is written as the error is: teff_kic, but not Teff."""
        return any(
            re.search(rf"(?<![^\W_]){re.escape(written)}(?![^\W_])", other.stem)
            and other != self._value.heading
            and (
                key(other.stem) == key(written)
                or not (is_known(other.stem) or is_about_a_value(other.stem))
            )
            for other in self._value.among
        )
