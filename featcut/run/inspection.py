"""How a file is read, without fitting or keeping anything."""

from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from featcut.data.matrix.scanner import Scanner
from featcut.data.matrix.store import Placement
from featcut.data.table import Table
from featcut.data_files import Data
from featcut.readers import read_table, spelled_as
from featcut.resources import Progress, Resources
from featcut.results.summary import TableFacts
from featcut.run.cache.keys import file_key, require_unchanged
from featcut.run.output.stage_output import describe
from featcut.settings import Settings
from featcut.stages.outcomes import prepare_each
from featcut.stages.study import NoCandidatesError
from featcut.validation.explanations import explanation_notes


def inspect_file(data: Data, settings: Settings, progress: Progress) -> TableFacts:
    resources, source = Resources.allowed(settings, progress), file_key(data)
    with TemporaryDirectory(prefix="featcut-") as scratch:
        placement = Placement(resources.memory, Path(scratch, "cells"))
        table = read_table(data, settings, placement, resources)
        require_unchanged(data, source)
        settings = spelled_as(table, settings)
        try:
            studies = prepare_each(table, settings, Scanner(table.matrix, resources))
        except NoCandidatesError as error:
            return _without_candidates(error.table)
        each = [describe(study) for study in studies]
        for study, facts in zip(studies, each, strict=True):
            facts.notes += explanation_notes(study)
    if len(each) == 1:
        return each[0]
    kinds = [
        f"The outcome '{study.settings.target}' has {facts.rows:,} rows; task {facts.task}."
        for study, facts in zip(studies, each, strict=True)
    ]
    notes = list(dict.fromkeys([*kinds, *(note for facts in each for note in facts.notes)]))
    fullest = max(each, key=lambda facts: facts.rows)
    return structs.replace(fullest, task=None, classes={}, positive=None, notes=notes)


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
