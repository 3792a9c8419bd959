"""Which of two classes the signs, odds and rates refer to."""

import re

from featcut.errors import DataError

_NEGATIONS = ("non", "not", "no", "un", "in", "im", "without")
_REFERENCE_WORDS = {
    *("control", "controls", "ctrl", "ctl", "hc", "healthy", "normal", "benign", "unaffected"),
    *("baseline", "reference", "placebo", "vehicle", "mock", "sham", "untreated", "wt", "wild"),
    *("wildtype", "negative", "neg", "absent", "none", "false", "alive", "ok", "pass", "good"),
    *("n", "non", "not", "no", "without"),
}


def place_of(label: str, classes: list[str]) -> int | None:
    """Whatever its letter case, and however a number is spelled."""
    keys = list(map(_key, classes))
    return keys.index(_key(label)) if _key(label) in keys else None


def positive_place(classes: list[str], named: str | None) -> int:
    """The class that is named; else not the reference; else the one that sorts last."""
    if named is not None:
        if (place := place_of(named, classes)) is None:
            first, second = classes
            raise DataError(f"--positive {named} is no class. Choose {first!r} or {second!r}.")
        return place
    return int(_as_reference(*classes) >= _as_reference(*classes[::-1]))


def _as_reference(label: str, other: str) -> int:
    """2 if it negates the other, as NonInfected does; 1 if it has a word such as control."""
    own, rival = _words(label), _words(other)
    if any("".join(own) == prefix + "".join(rival) for prefix in _NEGATIONS):
        return 2
    return int(_key(label) == 0 or bool(_REFERENCE_WORDS.intersection(own)))


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower())


def _key(label: str) -> str | float:
    text = label.strip().lower()
    return float(text) if re.fullmatch(r"[-+]?\d+(\.\d*)?", text) else text
