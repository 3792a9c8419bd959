"""Finds a model's variants in another file, which may name them and count them differently."""

from collections import defaultdict
from typing import NamedTuple

import polars as pl

from featcut.data.variants import Variant
from featcut.errors import DataError
from featcut.readers.columns.names import quoted, some
from featcut.readers.source import Source


class Found(NamedTuple):
    name: str  # in the file
    flipped: bool  # it counts the other allele, so the model's count is 2 less the file's
    unchecked: bool  # neither file names both alleles, so nothing shows that they agree


def find_variants(source: Source, wanted: dict[str, Variant], needed: set[str]) -> dict[str, Found]:
    """By ID, else by position. Those that the file lacks are left out, as are needless misfits."""
    offered: defaultdict[tuple[str, str], dict[str, Variant]] = defaultdict(dict)
    for field in ("id", "locus"):
        keys = pl.Series([getattr(each, field) for each in wanted.values()], dtype=pl.String)
        for column, *about in source.variants.filter(pl.col(field).is_in(keys.implode())).rows():
            variant = Variant(*about)
            offered[field, getattr(variant, field)][source.names[column]] = variant
    found = {}
    for name, variant in wanted.items():
        candidates = offered["id", variant.id or ""] or offered["locus", variant.locus or ""]
        if candidates and (name in needed or any(_fits(variant, v) for v in candidates.values())):
            found[name] = _choose(source.title, name, variant, candidates)
    return found


def _choose(title: str, name: str, variant: Variant, candidates: dict[str, Variant]) -> Found:
    fitting = {own: other for own, other in candidates.items() if _fits(variant, other)}
    if not fitting:
        raise DataError(
            f"The alleles of {quoted(name)} do not match: the model has {_shown(variant)}, and "
            f"{title} has {' and '.join(map(_shown, candidates.values()))}. Put the file on the "
            "strand and the genome build of the training data."
        )
    best = max(len(_known(variant) & _known(other)) for other in fitting.values())
    fitting = {n: v for n, v in fitting.items() if len(_known(variant) & _known(v)) == best}
    if len(fitting) > 1 and name not in fitting:
        raise DataError(
            f"{title} has {quoted(name)} more than once, as {some(fitting)}. Keep one of them."
        )
    own = name if name in fitting else next(iter(fitting))
    return Found(
        own, _is_flipped(variant, fitting[own]), unchecked=not best and variant != fitting[own]
    )


def _known(variant: Variant) -> set[str]:
    return {allele for allele in (variant.counted, variant.other) if allele is not None}


def _fits(one: Variant, other: Variant) -> bool:
    named = bool(_known(one)) == bool(_known(other))
    return named and len(_known(one) | _known(other)) <= 2


def _is_flipped(one: Variant, other: Variant) -> bool:
    """Of two that fit, and so have at most two alleles between them."""
    alike = [(one.counted, other.counted), (one.other, other.other)]
    crossed = [(one.counted, other.other), (one.other, other.counted)]
    return any(a and b and a != b for a, b in alike) or any(a and a == b for a, b in crossed)


def _shown(variant: Variant) -> str:
    return "/".join(allele or "?" for allele in (variant.counted, variant.other))
