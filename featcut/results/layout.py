"""Where things are in a results folder."""

from pathlib import Path

from featcut.errors import DataError

PRIVATE = ".featcut"  # the copy of the data and the stages' records
MANIFEST = ".featcut.json"  # which files are featcut's own
PREVIOUS = ".featcut-previous"  # the last finished run, until the next one has finished
MODEL, SUMMARY, FEATURES, REPORT = "model.json", "summary.json", "features.txt", "report.html"


def finished_run(folder: Path) -> Path:
    """The folder that holds the model of the last run that finished."""
    for place in (folder, folder / PREVIOUS):
        if (place / MODEL).is_file():
            return place
    raise DataError(
        f"{folder} has no {MODEL}. Finish a run there first: featcut run DATA --out {folder}"
    )
