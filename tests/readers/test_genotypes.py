"""PLINK's binary files and VCF: their reading, and a model's alleles in another file."""

import gzip
import sys
from contextlib import closing

import numpy as np
import pytest
from fields import genotypes, vcf_text, write_bed, write_pgen, write_raw, write_traw, write_vcf
from reading import RESOURCES, features, noted, outcome, read, save

from featcut.data.matrix.packed import PackedMatrix
from featcut.data.variants import Variant
from featcut.errors import DataError
from featcut.readers import Needs, NewRows
from featcut.run.cache.keys import file_key
from featcut.settings import Settings

COPIES = genotypes(37, 5)
PACKED = [write_bed, write_pgen, write_vcf]
WRITERS = [*PACKED, write_raw, write_traw]


def cells(table):
    return table.matrix.values(np.flatnonzero(table.usable)).T


def as_the_model_counts(path, **variants):
    rows = NewRows(path, Settings(), RESOURCES, Needs(list(variants), {}, variants=variants))
    return next(rows.chunks()).to_numpy().astype(float), rows


@pytest.mark.parametrize("write", PACKED)
def test_genotypes_stay_packed_and_get_their_labels(tmp_path, write):
    labels = "sample,y,site\n" + "".join(f"p{n},{n},{'ab'[n % 2]}\n" for n in range(36, -1, -1))
    path = write(tmp_path / "g", COPIES, ["rs0", ".", "rs2", "rs2", "rs4"])
    table = read(path, labels=str(save(tmp_path, labels)), target="y")
    assert isinstance(table.matrix, PackedMatrix)
    np.testing.assert_array_equal(cells(table), COPIES)
    assert [n.removeprefix("chr") for n in table.names] == ["rs0", "7:2:G:A", "rs2", "rs2.1", "rs4"]
    assert outcome(table) == list(range(37))
    table = read(path, labels=str(tmp_path / "data.csv"), always=("site",))
    assert features(table)["site=b"][:3] == [0, 1, 0]


def test_a_fam_file_supplies_roles_and_never_candidates(tmp_path):
    about = {"fid": list("aabb0"), "iid": list("12123"), "pheno": ["1", "2", "0", "-9", "2"]}
    path = write_bed(tmp_path / "g", COPIES[:5], sex=[1, 2, 0, 1, 1], **about)
    table = read(path, target="PHENOTYPE", groups="FID", always=("SEX",))
    assert table.roles.rows() == [(1, "a"), (2, "a"), (None, "b"), (None, "b"), (2, None)]
    assert list(features(table)) == ["rs0", "rs1", "rs2", "rs3", "rs4", "SEX"]
    assert features(table)["SEX"] == [1, 2, None, 1, 1]
    labels = save(tmp_path, "FID IID y\nb 1 3.5\na 2 -9\na 1 1.5\n")
    assert outcome(read(path, labels=str(labels), target="y")) == [1.5, None, 3.5, None, None]


@pytest.mark.parametrize("gap", [" ", "  \t", "\t"])
def test_companions_with_any_spacing_and_line_ends(tmp_path, gap):
    path = write_bed(tmp_path / "g", COPIES)
    clean = features(read(path))
    for file in (path.with_suffix(".bim"), path.with_suffix(".fam")):
        lines = (gap + gap.join(line.split()) for line in file.read_text().splitlines())
        file.write_text("\ufeff" + "\r\n".join(lines) + "\r\n\r\n")
    assert features(read(path)) == clean


def test_dosages_are_kept(tmp_path):
    dosages = np.where(COPIES == 1, 0.625, COPIES)
    np.testing.assert_array_equal(cells(read(write_pgen(tmp_path / "g", dosages))), dosages)


@pytest.mark.parametrize("name", ["g.vcf", "g.vcf.gz", "unnamed"])
def test_calls_of_all_kinds(tmp_path, name):
    variants = [["a", "G", "T,C", "1/2", "0|2", "0/0"], ["b", "G", "T", "1", "0", "./1"]]
    text = vcf_text("pqr", variants).encode()
    table = read(save(tmp_path, text if name == "g.vcf" else gzip.compress(text), name))
    assert features(table) == {"a": [2, 1, 0], "b": [2, 0, None]}
    assert table.variants_among(["a"]) == {"a": Variant("a", "7:1", "C,T", "G")}


@pytest.mark.parametrize(
    ("calls", "message"), [(["0/1/1", "0/0/0"], "polyploid at chr7:2"), (["0/1"], "not a whole")]
)
def test_a_vcf_that_cannot_be_read(tmp_path, calls, message):
    text = vcf_text("pq", [["a", "G", "T", "0/1", "1/1"], ["b", "G", "T", *calls]])
    with pytest.raises(DataError, match=message):
        read(save(tmp_path, text, "g.vcf"))


@pytest.mark.parametrize(("name", "mode"), [("g.bcf", "wb"), ("g.vcf.gz", "wz")])
def test_what_htslib_writes_is_read_unless_its_last_block_is_lost(tmp_path, name, mode):
    from cyvcf2 import VCF, Writer

    plain = VCF(write_vcf(tmp_path / "g", COPIES))
    with closing(Writer(str(path := tmp_path / name), plain, mode)) as writer:
        for variant in plain:
            writer.write_record(variant)
    np.testing.assert_array_equal(cells(read(path)), COPIES)
    with pytest.raises(DataError, match="cut-off bgzip"):
        read(save(tmp_path, path.read_bytes()[:-28], name))


@pytest.mark.parametrize("cut", [0.5, 0.98])
def test_a_compressed_vcf_that_is_cut_off(tmp_path, cut):
    packed = gzip.compress(write_vcf(tmp_path / "g", genotypes(50, 2000)).read_bytes())
    with pytest.raises(DataError, match=r"not a whole|cut-off"):
        read(save(tmp_path, packed[: int(cut * len(packed))], "g.vcf.gz"))


@pytest.mark.parametrize(("write", "ending"), [(write_bed, ".bim"), (write_pgen, ".psam")])
def test_companions_count_for_the_cache_and_must_fit(tmp_path, write, ending):
    path = write(tmp_path / "g", COPIES)
    before, companion = file_key(path), path.with_suffix(ending)
    companion.write_text("\n".join(companion.read_text().splitlines()[:-1]))
    assert file_key(path) != before
    with pytest.raises(DataError, match="Copy all three again"):
        read(path)
    companion.unlink()
    with pytest.raises(DataError, match=f"needs g{ending} beside it"):
        read(path)


def test_a_file_that_changes_between_scans(tmp_path):
    table = read(write_bed(tmp_path / "g", COPIES))
    write_bed(tmp_path / "g", genotypes(37, 6))
    with pytest.raises(DataError, match="changed while"):
        cells(table)


@pytest.mark.parametrize(
    ("write", "module", "extra"), [(write_pgen, "pgenlib", "pgen"), (write_vcf, "cyvcf2", "vcf")]
)
def test_a_missing_extra_gives_the_pip_command(tmp_path, monkeypatch, write, module, extra):
    path = write(tmp_path / "g", COPIES)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=rf"pip install 'featcut\[{extra}\]'"):
        read(path)


@pytest.mark.parametrize("trained", WRITERS)
@pytest.mark.parametrize("applied", WRITERS)
def test_any_format_gives_the_allele_that_the_model_counted(tmp_path, trained, applied):
    table = read(trained(tmp_path / "old", COPIES))
    variants = table.variants_among(table.names.to_list())
    other_way = np.array([True, False, True, False, False])
    alleles = [("G", "A") if flip else ("a", "g") for flip in other_way]
    path = applied(tmp_path / "new", np.where(other_way, 2 - COPIES, COPIES), None, alleles)
    counted, rows = as_the_model_counts(path, **variants)
    np.testing.assert_array_equal(counted, COPIES)
    assert noted(rows, "Neither file names both") == (trained is applied is write_raw)


@pytest.mark.parametrize("write", WRITERS)
def test_alleles_that_do_not_match_are_an_error(tmp_path, write):
    path = write(tmp_path / "g", COPIES, None, [("T", "C")] * 5)
    with pytest.raises(DataError, match=r"alleles of 'rs1' do not match: the model has A/G"):
        as_the_model_counts(path, rs1=Variant("rs1", "7:2", "A", "G"))


def test_a_variant_is_found_by_its_alleles_and_without_its_id(tmp_path):
    copies = np.array([[0, 1, 2, 0], [1, 2, 0, 0]], float)
    alleles = [("T", "G"), ("A", "G"), ("G", "A"), ("0", "A")]
    path = write_bed(tmp_path / "g", copies, ["rs1", "rs1", ".", "rs4"], alleles)
    wanted = {f"rs{n}": Variant(f"rs{n}", f"7:{n}", "A", "G") for n in (1, 3, 4)}
    assert as_the_model_counts(path, **wanted)[0].tolist() == [[1, 0, 2], [2, 2, 2]]
