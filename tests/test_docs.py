"""The manual's examples run, and its reference is current."""

import re
import shutil
import sys

import command_reference
import pytest
from support import ROOT, job, shell

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in PAGES
    if page.name not in ("tutorial.md", "fields.md", "several.md")
    for number, (language, code) in enumerate(
        re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)
    )
    if "featcut" in code and not code.startswith(("make", "pip"))
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example_runs(language, code, tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    (tmp_path / "example").write_text(code)
    done = shell(f"{'bash -eo pipefail' if language == 'sh' else sys.executable} example", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "humidity" in done.stdout


def follow(page, folder):
    shutil.copytree(ROOT / "sample_data", folder / "sample_data")
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (folder / "steps").write_text("".join(steps))
    done = shell("bash -eo pipefail steps", folder)
    assert done.returncode == 0, done.stderr
    return done


def test_the_fields_examples_find_what_was_planted(tmp_path):
    assert "donor" in follow("fields.md", tmp_path).stderr
    planted = {"markers": "G0 G1 G2 G3", "score": "age rs0 rs1 rs2", "taxa": "OTU0 OTU1"}
    for folder, names in planted.items():
        assert set(names.split()) <= set((tmp_path / folder / "features.txt").read_text().split())


def test_the_study_of_several_tables_and_outcomes_finds_what_was_planted(tmp_path):
    assert "trait_weight\trna:G2" in follow("several.md", tmp_path).stdout
    panel = (tmp_path / "panel/features.txt").read_text().split()
    assert {"rna:G0", "rna:G2", "protein:P0"} <= set(panel)


def test_the_tutorial_runs_and_says_what_happens(tmp_path):
    done = follow("tutorial.md", tmp_path)
    for said in ("--min-sd 40 cuts there", "5 above the noise level", "1 group merged", "holdout"):
        assert said in done.stderr
    features = (tmp_path / "cut/features.txt").read_text().split()
    assert {"internal_standard", "acetate", "lactate", "biotin"} <= set(features)


def test_the_sample_has_its_known_answer(tmp_path):
    names, _ = job(ROOT / "sample_data/batches.csv", tmp_path, target="yield")
    part = (ROOT / "sample_data/README.md").read_text().split("| columns | part |")[1]
    part = part.partition("##")[0]
    assert set(names) == set(re.findall(r"`(\w+)`(?=[, ]+[`|])", part))
    assert (tmp_path / "merge.groups.csv").read_text().count("pc1(") == 3


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == command_reference.render(), "run: make docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
