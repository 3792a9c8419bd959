"""Column names: made distinct, and suggested when mistyped."""

import difflib
import fnmatch
from collections import defaultdict
from collections.abc import Collection, Iterable

import polars as pl

from featcut.settings import is_pattern

_LINE_BREAK = r"[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]+"


def distinct_names(spelled: pl.Series, mark: str = ".") -> tuple[pl.Series, list[str]]:
    """Names that differ and fit on one line of a list, with notes on what had to change."""
    names, notes = spelled.alias("name"), []
    if (broken := names.str.contains(_LINE_BREAK)).any():
        names = names.str.replace_all(_LINE_BREAK, " ")
        notes.append(f"Line breaks in names became spaces: {some(names.filter(broken))}.")
    if len(blank := (names.str.strip_chars() == "").arg_true()):
        fresh = [f"unnamed_{position + 1}" for position in blank]
        if blank[0] == 0 and "id" not in names:
            fresh[0] = "id"
        names = names.clone().scatter(blank, fresh)
    if names.n_unique() == len(names):
        return names, notes
    repeated = ~names.is_first_distinct()
    copy = pl.int_range(pl.len()).over("name")
    numbered = pl.when(copy > 0).then(pl.format(f"{{}}{mark}{{}}", "name", copy)).otherwise("name")
    written = names.implode()
    names = names.to_frame().select(numbered.alias("name")).to_series()
    # A name that the file itself has must keep meaning that column.
    while (taken := repeated & (names.is_in(written) | ~names.is_first_distinct())).any():
        names = (names + "_").zip_with(taken, names)
    return names, [*notes, f"Repeated names were numbered: {some(names.filter(repeated))}."]


def among(names: pl.Series, wanted: Collection[str]) -> pl.Series:
    """Which names are wanted, in any letter case."""
    return names.str.to_lowercase().is_in([name.lower() for name in wanted])


def respellings(wanted: Collection[str], names: pl.Series) -> dict[str, str]:
    """For each wanted name that `names` lacks, the only one that differs just in letter case."""
    exact = names.is_in(list(wanted))
    if not (lacking := set(wanted) - set(names.filter(exact))):
        return {}
    askers, offered = defaultdict(list), defaultdict(set)
    for name in lacking:
        askers[name.lower()].append(name)
    for name in names.filter(among(names, lacking)):
        offered[name.lower()].add(name)
    return {
        askers[key][0]: name
        for key, (name, *others) in offered.items()
        if len(askers[key]) == 1 and not others and name not in wanted
    }


def respelled(name: str | None, names: pl.Series) -> str | None:
    return None if name is None else respellings([name], names).get(name, name)


def matching(patterns: Iterable[str], names: pl.Series | list[str]) -> list[str]:
    """The names that match any of these shell patterns, in their order. A very name wins."""
    names, found = pl.Series(names, dtype=pl.String), []
    for pattern in patterns:
        if (name := respelled(pattern, names)) in names:
            found.append(str(name))
        elif is_pattern(pattern):
            found += fnmatch.filter(names, pattern)
    return list(dict.fromkeys(found))


def near_names(name: str, names: pl.Series) -> list[str]:
    """Shared letter pairs pick a shortlist, since difflib is too slow for a million names."""
    wanted = name.lower().strip()
    lower = pl.col("name").str.to_lowercase()
    pairs = {wanted[start : start + 2] for start in range(min(len(wanted), 24))}
    shared = pl.sum_horizontal(0, *(pl.col("lower").str.contains(p, literal=True) for p in pairs))
    length_gap = (pl.col("lower").str.len_chars().cast(pl.Int64) - len(wanted)).abs()
    frame = names.to_frame("name").with_columns(lower=lower)
    shortlist = dict(frame.top_k(500, by=shared - length_gap / 4).select("lower", "name").rows())
    close = difflib.get_close_matches(wanted, shortlist, cutoff=0.6)
    return [shortlist[match] for match in close]


def suggestion(name: str, names: pl.Series) -> str:
    if near := near_names(name, names):
        return f"Did you mean {' or '.join(map(quoted, near))}?"
    return f"The names are {some(names, 6)}."


def some(values: Iterable[str], shown: int = 3) -> str:
    """The first few values and a count of the rest."""
    listed = values if isinstance(values, pl.Series) else list(values)
    rest = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(map(quoted, listed[:shown])) + rest


def quoted(text: str) -> str:
    line = "".join(letter if letter.isprintable() else " " for letter in str(text)[:81])
    return f"'{line}'" if len(line) <= 80 else f"'{line[:77]}...'"
