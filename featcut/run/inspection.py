"""How a file is read, without fitting or keeping anything."""

from pathlib import Path
from tempfile import TemporaryDirectory

from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.store import Placement
from featcut.data.table import Table
from featcut.readers import read_table, spelled_as
from featcut.resources import Progress, Resources
from featcut.results.summary import TableFacts
from featcut.run.cache.keys import file_key, require_unchanged
from featcut.run.output.writing import describe
from featcut.settings import Settings
from featcut.stages.study import NoCandidatesError, prepare
from featcut.validation.explanations import explanation_notes


def inspect_file(data: Path, settings: Settings, progress: Progress) -> TableFacts:
    resources, source = Resources.allowed(settings, progress), file_key(data)
    with TemporaryDirectory(prefix="featcut-") as scratch:
        placement = Placement(resources.memory, Path(scratch, "cells"))
        table = read_table(data, settings, placement, resources)
        require_unchanged(data, source)
        settings = spelled_as(table, settings)
        try:
            study = prepare(table, settings, Scanner(table.matrix, resources))
        except NoCandidatesError as error:
            return _without_candidates(error.table)
        facts = describe(study)
        facts.notes += explanation_notes(study)
        return facts


def _without_candidates(table: Table) -> TableFacts:
    """No study can be made of it, and what was set aside tells why."""
    unknown = table.roles["target"].null_count() if "target" in table.roles else 0
    return TableFacts(
        format=table.format,
        features_in_rows=table.features_in_rows,
        rows=table.matrix.rows - unknown,
        rows_dropped=unknown,
        columns=0,
        categorical=0,
        missing_cells=0,
        id_column=table.id_column,
        task=None,
        classes={},
        set_aside=table.set_aside,
        notes=[*table.notes, "No column could be a feature, so a run would stop here."],
    )
