"""Where things are in a results folder."""

from pathlib import Path

from featcut.errors import DataError

PRIVATE = ".featcut"  # the copy of the data and the stages' records
MANIFEST = ".featcut.json"  # which files are featcut's own
PREVIOUS = ".featcut-previous"  # the last run with features, until another one has finished
MODEL, SUMMARY, FEATURES, REPORT = "model.json", "summary.json", "features.txt", "report.html"
BATCHES, BLOCKS = "batches.csv", "blocks.csv"
OUTCOME = "outcome"  # with several, the first column of each table
HELD_OUT, CLASSES, TRAINING_ROWS = "held_out.parquet", "classes.csv", "training_rows.parquet"
SHOWN_MOVES = 30  # of the search, in the summary and the report
# What the report reads from the CSV files. Names come from the summary, where they are exact.
CSV_NUMBERS: dict[str, dict[str, type]] = {
    "variance.quantiles.csv": {"percentile": float, "sd": float, "kept": float},
    "screen.quantiles.csv": {"percentile": float, "score": float, "kept": float},
    "swap.trace.csv": {"step": float, "gain": float, "proposal": float},
    "lasso.path.csv": {"penalty": float, "size": float, "score": float, "chosen": bool},
    "lasso.sizes.csv": {"size": float, "score": float, "chosen": bool},
}

WALK_NUMBERS: dict[str, type] = {"proposal": float, "own_value": float, "held_out_value": float}


def finished_run(folder: Path) -> Path:
    """The folder that holds the model of the last run that finished."""
    for place in (folder, folder / PREVIOUS):
        if (place / MODEL).is_file():
            return place
    if inner := sorted(folder.glob(f"*/{MODEL}")):  # as --separate leaves them
        raise DataError(f"{folder} has no {MODEL} of its own. Name one, such as {inner[0].parent}.")
    raise DataError(
        f"{folder} has no {MODEL}. Finish a run there first: featcut run DATA --out {folder}"
    )
