"""The files that a stage leaves."""

from collections.abc import Sequence
from pathlib import Path

from featcut.data_files import Data
from featcut.results.files import as_text_cells, lines, write_table
from featcut.results.layout import FEATURES, MODEL, SUMMARY
from featcut.results.summary import Summary
from featcut.results.versioned import encode_json
from featcut.run.output.several import together
from featcut.run.output.stage_output import stage_output
from featcut.settings import Settings
from featcut.stages.study import Study
from featcut.stages.values import StageResult, Value


def write_stage(
    place: Path,
    before: Summary | None,
    studies: Sequence[Study],
    results: list[StageResult[Value]],
    data: Data,
    settings: Settings,
) -> Summary:
    """Of a study and a result per outcome. Returns the summary `before`, with this stage."""
    outputs = {}
    for study, result in zip(studies, results, strict=True):
        name = str(study.settings.target)
        earlier = None if before is None else before.outcomes.get(name, before)
        outputs[name] = stage_output(earlier, study, result, data)
    output = together(outputs, before, settings) if len(outputs) > 1 else outputs[name]
    (place / f"{results[0].facts.name}.txt").write_bytes(lines(output.names))
    (place / SUMMARY).write_bytes(encode_json(output.summary))
    if output.model is not None:
        (place / MODEL).write_bytes(encode_json(output.model))
        (place / FEATURES).write_bytes(lines(output.names))
    for name, table in output.tables.items():
        parquet = name.endswith(".parquet")
        write_table(table if parquet else as_text_cells(table), place / name, parquet)
    return output.summary
