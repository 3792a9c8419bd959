"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from featcut.cli.options import (
    DEFAULT_OUT,
    AbsentAsZero,
    AllowAbsent,
    AllowDrift,
    AsJson,
    Config,
    Features,
    NewTables,
    Out,
    Output,
    Quiet,
    Results,
    Separate,
    Tables,
    Threshold,
    gather,
    with_settings,
)
from featcut.cli.streams import complain, emit, require_standard_output, say
from featcut.data_files import parse_data, paths_in
from featcut.errors import NO_SIGNAL, DataError
from featcut.settings import ROLES, STAGES, Settings, names_in
from featcut.version import __version__

if TYPE_CHECKING:
    from featcut.resources import Progress
    from featcut.run.applying.model_rows import NewTable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_EVERY_SETTING = names_in("study", "file", *STAGES, "running")
_READING = [*names_in("file"), "threads", "memory"]
_STAGE_HELP = {
    "variance": "Drop constant, empty and duplicated columns, and report the deviations.",
    "screen": "Keep the columns that predict best on their own.",
    "swap": "Exchange features for ones that predict better in company.",
    "lasso": "Walk the LASSO path, and keep the fewest features that hold the score.",
    "merge": "Merge near-alike features, and save the final model.",
}


def _version(asked: bool) -> None:
    if asked:
        emit(f"featcut {__version__}\n".encode())
        raise typer.Exit


@app.callback(epilog="Example: featcut run wide.parquet --target y --out cut")
def featcut(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the few named columns of a very wide table that predict an outcome."""


def _select(
    stages: tuple[str, ...],
    data: list[str],
    features: str | None,
    config: Path | None,
    **flags: Any,
) -> None:
    given = gather(flags, config)
    out, quiet = Path(given.pop("out", DEFAULT_OUT)), given.pop("quiet", False)
    separate, failed = given.pop("separate", False), list[str]()
    from featcut.cli.display import display
    from featcut.run.job import Job

    # The whole list comes before the folder's lock, which the stage before may still need.
    incoming = sys.stdin.buffer.read() if features == "-" else None
    if features not in (None, "-"):
        incoming = Path(str(features)).read_bytes()
    with display(quiet, by_hand=len(stages) == 1) as shown:
        job = Job(
            parse_data(data), out, given, shown.progress, shown.announce, complain, shown.line
        )
        if separate:
            from featcut.run.separate import run_separately

            listed, failed = run_separately(job)
        else:
            listed = job.run(stages, incoming)
    emit(listed)
    if failed:
        raise DataError(f"These outcomes failed, and the others are saved: {', '.join(failed)}.")
    if not listed:
        raise typer.Exit(NO_SIGNAL)


@app.command(epilog="Example: featcut run wide.parquet --target y --out cut")
@with_settings(_EVERY_SETTING)
def run(
    data: Tables,
    out: Out = None,
    separate: Separate = False,
    config: Config = None,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Run all five stages, and print the features, best first."""
    _select(STAGES, data, None, config, out=out, separate=separate, quiet=quiet, **flags)


def _add_stage(stage: str) -> None:
    piped = " --features -" if stage != STAGES[0] else ""
    example = f"Example: featcut {stage} wide.parquet --target y --out cut{piped}"

    @app.command(stage, help=_STAGE_HELP[stage], epilog=example)
    @with_settings(_EVERY_SETTING, stage)
    def command(
        data: Tables,
        features: Features = None,
        out: Out = None,
        config: Config = None,
        quiet: Quiet = False,
        **flags: Any,
    ) -> None:
        _select((stage,), data, features, config, out=out, quiet=quiet, **flags)


for _stage in STAGES:
    _add_stage(_stage)


def _apply(
    folder: Path,
    data: list[str],
    output: Path | None,
    config: Path | None,
    transform: bool = False,
    threshold: float | None = None,
    **flags: Any,
) -> None:
    given = gather(flags, config)
    quiet, allow_drift = given.pop("quiet", False), given.pop("allow_drift", False)
    from featcut.cli.display import display
    from featcut.cli.output import refuse_overwriting, write_chunks
    from featcut.run.applying.apply import Application

    if output is not None:
        refuse_overwriting(output, folder, _inputs(data, given, config))
    with display(quiet) as shown:
        table = _new_table(data, given, shown.progress)
        application = Application(folder, table, transform, allow_drift, threshold)
        write_chunks(application.chunks(), output, exact=transform)
    for note in [] if quiet else application.notes:
        say(f"note: {note}")


def _inputs(data: list[str], given: dict[str, Any], config: Path | None) -> list[Path]:
    return [*paths_in(parse_data(data)), *map(Path, filter(None, [given.get("labels"), config]))]


def _new_table(data: list[str], given: dict[str, Any], progress: Progress) -> NewTable:
    from featcut.run.applying.model_rows import NewTable

    zeros, absent = given.pop("absent_as_zero", False), given.pop("allow_absent", False)
    return NewTable(parse_data(data), Settings(**given), zeros, progress, absent)


@app.command(epilog="Example: featcut predict cut new.csv -o predictions.csv")
@with_settings(_READING)
def predict(
    folder: Results,
    data: NewTables,
    output: Output = None,
    threshold: Threshold = None,
    allow_drift: AllowDrift = False,
    absent_as_zero: AbsentAsZero = False,
    allow_absent: AllowAbsent = False,
    config: Config = None,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Apply a finished run to new rows."""
    switches = {"quiet": quiet, "allow_drift": allow_drift, "absent_as_zero": absent_as_zero}
    switches |= {"allow_absent": allow_absent}
    _apply(folder, data, output, config, threshold=threshold, **switches, **flags)


@app.command(epilog="Example: featcut transform cut wide.parquet -o narrow.parquet")
@with_settings(_READING)
def transform(
    folder: Results,
    data: NewTables,
    output: Output = None,
    allow_drift: AllowDrift = False,
    absent_as_zero: AbsentAsZero = False,
    allow_absent: AllowAbsent = False,
    config: Config = None,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Write the reduced table: the model's terms, with the ID and the outcome."""
    place = Path(output or "-")
    is_file = str(place) != "-" and not place.is_relative_to("/dev")
    if is_file and place.suffix.lower() not in (".csv", ".parquet"):
        raise typer.BadParameter("The file must end in .csv or .parquet.", param_hint="-o")
    switches = {"quiet": quiet, "allow_drift": allow_drift, "absent_as_zero": absent_as_zero}
    switches |= {"allow_absent": allow_absent}
    _apply(folder, data, output, config, transform=True, **switches, **flags)


@app.command(epilog="Example: featcut evaluate cut cohort2.csv --by site --report proof.html")
@with_settings(_READING)
def evaluate(
    folder: Results,
    data: NewTables,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Also score each level of this column.")
    ] = None,
    threshold: Threshold = None,
    as_json: AsJson = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with the plots.")
    ] = None,
    absent_as_zero: AbsentAsZero = False,
    allow_absent: AllowAbsent = False,
    config: Config = None,
    quiet: Quiet = False,
    **flags: Any,
) -> None:
    """Score a finished run on another table that has the outcome."""
    require_standard_output()
    switches = {"quiet": quiet, "absent_as_zero": absent_as_zero, "allow_absent": allow_absent}
    given = gather(flags | switches, config)
    quiet = given.pop("quiet", False)
    from featcut.cli.display import display
    from featcut.cli.output import refuse_overwriting
    from featcut.report.performance import evaluation_json, evaluation_lines
    from featcut.results.files import lines, replacing
    from featcut.run.applying.evaluation import evaluate as evaluate_each

    if report is not None:
        refuse_overwriting(report, folder, _inputs(data, given, config), "--report")
    with display(quiet) as shown:
        table = _new_table(data, given, shown.progress)
        found = evaluate_each(folder, table, by, threshold).values()
    evaluations = [evaluation for evaluation, _ in found]
    if report is not None:
        from featcut.report.page import render_evaluation

        page = render_evaluation([(each, said.table()) for each, said in found])
        with replacing(report) as partial:
            partial.write_bytes(page.encode())
    for note in [] if quiet else dict.fromkeys(n for each in evaluations for n in each.notes):
        say(f"note: {note}")
    emit(evaluation_json(evaluations) if as_json else lines(evaluation_lines(evaluations)))


@app.command(epilog="Example: featcut formula cut --csv > model.csv")
def formula(
    folder: Results,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print a sheet whose second row holds the formulas.")
    ] = False,
) -> None:
    """Print the model in the columns' own units, as spreadsheet formulas."""
    from featcut.report.formula_text import as_sheet, as_text
    from featcut.run.applying.model_rows import load_panel

    require_standard_output()
    emit((as_sheet if as_csv else as_text)(load_panel(folder)[0]).encode())


@app.command(epilog="Example: featcut inspect counts.tsv --labels samples.csv --target status")
@with_settings(
    [
        *ROLES,
        "task",
        "positive",
        "independent_rows",
        "exclude",
        "always",
        "block",
        "missing",
        "preprocess",
        *_READING,
    ]
)
def inspect(
    data: Tables,
    as_json: AsJson = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Show how the file is read. Nothing is fitted, and nothing is written."""
    require_standard_output()
    settings = Settings(**gather(flags, config))
    from featcut.cli.display import display
    from featcut.report.text import reading_lines
    from featcut.results.versioned import encode_json
    from featcut.run.inspection import inspect_file

    with display(quiet=False) as shown:
        facts = inspect_file(parse_data(data), settings, shown.progress)
    emit(encode_json(facts) if as_json else "\n".join([*reading_lines(facts), ""]).encode())


@app.command(epilog="Example: featcut explain cut gene_0042")
def explain(
    folder: Results, name: Annotated[str, typer.Argument(metavar="NAME", help="An input column.")]
) -> None:
    """Say where a column was cut and why, or why it stayed."""
    from featcut.report.explain import explain_column

    require_standard_output()
    emit(explain_column(folder, name).encode())


@app.command(epilog="Example: featcut report cut")
def report(folder: Results) -> None:
    """Write report.html from the saved results, after any stage."""
    from featcut.report.page import render_report
    from featcut.results.folder import Folder
    from featcut.results.layout import REPORT
    from featcut.results.saved import Saved

    Saved([folder])  # a wrong path is an error before any lock is made there
    with Folder(folder).locked(say):
        Folder(folder).replace_report(render_report([folder]).encode())
    if sys.stderr.isatty():
        say(f"Open {folder / REPORT}")


@app.command(epilog="Example: featcut clean cut")
def clean(folder: Results) -> None:
    """Delete the folder's private copy of the data and its stage records. The results stay."""
    from featcut.results.folder import Folder

    if not Folder(folder).private.is_dir():
        raise DataError(f"{folder} holds no copy of any data. Check the path.")
    Folder(folder).clean(say)
