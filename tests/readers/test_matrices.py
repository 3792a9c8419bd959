"""AnnData, 10x, BIOM, MaxQuant, Arrow and NumPy files."""

import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fields import write_h5ad, write_tenx
from reading import features, noted, outcome, read, read_new, save
from scipy import sparse

from featcut.data.matrix.sparse import SparseMatrix
from featcut.errors import DataError
from featcut.readers.matrices import grid, matrix_market
from featcut.resources import Resources
from featcut.run.cache.keys import file_key

COUNTS = np.random.default_rng(0).poisson(0.2, (30, 6))
NAMES = [f"x{n}" for n in range(6)]
SMALL_BATCHES = Resources(1, 20_000)


@pytest.fixture(autouse=True)
def many_pieces(monkeypatch):
    monkeypatch.setattr(grid, "PIECE_CELLS", 10)
    monkeypatch.setattr(matrix_market, "_RUN_BYTES", 50)


def assert_counts(path, counts=COUNTS, names=NAMES, **settings):
    table = read(path, **settings)
    assert features(table) == dict(zip(names, counts.T.tolist(), strict=True))
    for resources in (Resources(1, 10**9), SMALL_BATCHES):
        new = read_new(path, names[::-2], resources=resources, **settings)
        assert new.frame.to_numpy().tolist() == counts[:, ::-2].tolist()
    return table


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("counts", [COUNTS, COUNTS + 0.5])
def test_h5ad_stays_sparse_if_it_is(tmp_path, form, counts):
    table = assert_counts(write_h5ad(tmp_path / "c", form(counts)), counts)
    assert isinstance(table.matrix, SparseMatrix) == (form is not np.array and counts is COUNTS)


def test_obs_supplies_roles_and_covariates(tmp_path):
    obs = {
        "leiden": pd.Categorical([str(n % 12) for n in range(29)] + [None]),
        "batch": pd.Categorical([0, 1, 5] * 10),
        "age": pd.array([None, *range(29)], "Int64"),
        "x1": np.arange(30.0),
    }
    path = write_h5ad(tmp_path / "c", sparse.csr_matrix(COUNTS), obs)
    table = read(path, target="leiden", always=("batch", "age"))
    found = features(table)
    assert outcome(table)[-3:] == ["3", "4", None]
    assert list(found) == [*NAMES, "batch=0", "batch=1", "batch=5", "age"]
    assert (found["age"][:2], found["x1"]) == ([None, 0], COUNTS[:, 1].tolist())
    assert read_new(path, ["x0"]).ids.to_list()[:2] == ["c0", "c1"]


def test_layers_and_gene_symbols(tmp_path):
    import anndata

    var = {"feature_name": ["A", "B", "A", None, "ID", "sample"]}
    genes, layers = [f"ENSG0{n}" for n in range(6)], {"counts": sparse.csr_matrix(2 * COUNTS)}
    raw = anndata.read_h5ad(write_h5ad(tmp_path / "raw", sparse.csr_matrix(COUNTS[:, :3])))
    path = write_h5ad(tmp_path / "c", COUNTS, None, genes, var, layers=layers, raw=raw)
    assert_counts(path, 2 * COUNTS, ["A", "B", "A-1", "ENSG03", "ID", "sample"], layer="counts")
    assert_counts(path, COUNTS[:, :3], NAMES[:3], layer="raw")
    with pytest.raises(DataError, match="one of 'X', 'counts', 'raw'"):
        read(path, layer="spliced")
    with pytest.raises(DataError, match="--layer is for"):
        read(save(tmp_path, "a,b\n1,2\n"), layer="raw")


def put_compressed(group, counts):
    for name in ("data", "indices", "indptr"):
        group[name] = getattr(sparse.csr_array(counts), name)


def test_early_layouts_of_h5ad(tmp_path):
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        put_compressed(file.create_group("X"), COUNTS)
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=COUNTS.shape)
        file["obs"] = np.array([(f"c{n}", n % 2) for n in range(30)], "S4,i1")
        file["uns/f1_categories"] = [b"T", b"B"]
        file["var/_index"], file["var/symbol"] = list("123456"), np.arange(6)[::-1]
        file["var/__categories/symbol"] = NAMES[::-1]
        file["var/symbol"].attrs["categories"] = file["var/__categories/symbol"].ref
        file["var"].attrs.update({"_index": "_index", "column-order": ["symbol"]})
    assert outcome(assert_counts(path, target="f1"))[:3] == ["T", "B", "T"]


def test_damaged_h5ad(tmp_path):
    path = write_h5ad(tmp_path / "c", sparse.csr_matrix(COUNTS))
    assert_counts(save(tmp_path, gzip.compress(path.read_bytes()), "c.h5ad.gz"))
    with pytest.raises(DataError, match="not a whole"):
        read(save(tmp_path, path.read_bytes()[:-2000], "cut.h5ad"))
    with h5py.File(path, "a") as file:
        file["X/indices"][3] = 6
    with pytest.raises(DataError, match="damaged sparse matrix"):
        read(path)


def test_a_tenx_folder(tmp_path):
    lines = [f"E{n}\t{name}\tGene Expression" for n, name in enumerate(NAMES)]
    folder = write_tenx(tmp_path / "run", COUNTS, lines, "GSM1_")
    labels = str(save(tmp_path, "barcode,y\nc2,T\nc0,B\nc1,T\nc9,B\n"))
    assert_counts(folder)
    assert outcome(read(folder, labels=labels, target="y"))[:4] == ["B", "T", "T", None]
    before = file_key(folder), file_key(matrix := folder / "GSM1_matrix.mtx.gz")
    write_tenx(folder, COUNTS, [*lines[:5], "H\thashtag\tMultiplexing Capture"], "GSM1_")
    assert not {file_key(folder), file_key(matrix)} & set(before)
    assert_counts(matrix, COUNTS[:, :5], NAMES[:5])
    write_tenx(folder, COUNTS, lines[:5], "GSM2_")
    with pytest.raises(DataError, match="several matrices"):
        read(folder)
    with pytest.raises(DataError, match="describes 5 features, and its matrix has 6"):
        read(folder / "GSM2_matrix.mtx.gz")
    matrix.write_bytes(b"\n".join(gzip.decompress(matrix.read_bytes()).splitlines()[:-1]))
    with pytest.raises(DataError, match="entries and declares"):
        read(matrix)


@pytest.mark.parametrize(("group", "genes"), [("matrix", "features/name"), ("hg19", "gene_names")])
def test_a_tenx_file(tmp_path, group, genes):
    with h5py.File(path := tmp_path / "run.h5", "w") as file:
        put_compressed(own := file.create_group(group), COUNTS)
        own["shape"], own["barcodes"], own[genes] = (6, 30), [f"c{n}" for n in range(30)], NAMES
        if group == "matrix":
            own["features/feature_type"] = ["Gene Expression"] * 6
    assert assert_counts(path).format == "tenx"


@pytest.mark.parametrize("form", ["hdf5", "sparse", "dense"])
def test_biom(tmp_path, form):
    path, samples, depths = tmp_path / "t.biom", [f"s{n}" for n in range(30)], list(range(30))
    if form == "hdf5":
        with h5py.File(path, "w") as file:
            put_compressed(file.create_group("sample/matrix"), COUNTS)
            file["observation/ids"], file["sample/ids"] = NAMES, samples
            file["sample/metadata/depth"] = list(map(str, depths))
    else:
        listed = [[int(t), int(s), int(COUNTS[s, t])] for s, t in np.argwhere(COUNTS)]
        table = {
            "rows": [{"id": name, "metadata": {"taxonomy": ["k__a"]}} for name in NAMES],
            "columns": [{"id": s, "metadata": {"depth": n}} for n, s in enumerate(samples)],
            "matrix_type": form,
            "data": listed if form == "sparse" else COUNTS.T.tolist(),
        }
        path.write_text(json.dumps(table))
    assert outcome(assert_counts(path, target="depth")) == depths


PROTEINS = [
    "Protein IDs|Gene names|Intensity|Intensity a|Intensity b|LFQ intensity a|LFQ intensity b|"
    "Reverse|Potential contaminant",
    "P1;P9|ACT;ACT2|3|1|2|10.5|0||",
    "P2||3|1|2|20|30||",
    "REV__P3|ACT|3|1|2|1|1|+|",
    "P4|KRT|3|1|2|1|1||+",
    "P5|TUB|3|1|2|1|2||",
    "P6|TUB|3|1|2|3|4||",
]
SAVED = {
    "as written": lambda line: line.replace("|", "\t"),
    "without trailing tabs": lambda line: line.rstrip("|").replace("|", "\t"),
    "by a German spreadsheet": lambda line: ";".join(
        f'"{cell}"' if ";" in cell else cell.replace(".", ",") for cell in line.split("|")
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_maxquant(tmp_path, form):
    path = save(tmp_path, "\ufeff" + "\r\n".join(map(SAVED[form], PROTEINS)), "proteinGroups.txt")
    table = read(path, labels=str(save(tmp_path, "sample,y\nb,1\na,0\n")), target="y")
    expected = {"ACT": [10.5, None], "P2": [20, 30], "TUB_P5": [1, 2], "TUB_P6": [3, 4]}
    assert (features(table), outcome(table)) == (expected, [0, 1])
    assert table.set_aside == {"REV__P3": "reverse", "P4": "contaminant"}


def test_maxquant_without_lfq_and_cut_off(tmp_path):
    text = "\n".join(PROTEINS).replace("|", "\t")
    assert features(read(save(tmp_path, text.replace("LFQ intensity", "iBAQ"))))["ACT"] == [1, 2]
    with pytest.raises(DataError, match="line 7 has 6 cells"):
        read(save(tmp_path, text[:-4]))


@pytest.mark.parametrize("form", ["feather", "stream"])
def test_arrow(tmp_path, form):
    frame = pd.DataFrame(COUNTS, pd.Index([f"s{n}" for n in range(30)], name="key"), NAMES)
    table, path = pa.table(frame), tmp_path / "table"
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    opener = pa.ipc.new_file if form == "feather" else pa.ipc.new_stream
    with opener(path, table.schema, options=options) as writer:
        writer.write_table(table, 7)
    assert assert_counts(path).id_column == "key"
    assert features(read(path, Resources(2, 8_000))) == features(read(path))
    with pytest.raises(DataError, match="not a whole"):
        read(save(tmp_path, path.read_bytes()[:-100]))


ARRAYS = {
    "a.npy": np.save,
    "by columns.npy": lambda path, x: np.save(path, np.asfortranarray(x, ">f4")),
    "alone.npz": np.savez_compressed,
    "csr.npz": lambda path, x: sparse.save_npz(path, sparse.csr_array(x)),
    "csc.npz": lambda path, x: sparse.save_npz(path, sparse.csc_array(x)),
    "coo.npz": lambda path, x: sparse.save_npz(path, sparse.coo_array(x)),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_take_their_labels_in_order(tmp_path, name):
    ARRAYS[name](path := tmp_path / name, COUNTS)
    np.save(labels := tmp_path / "y.npy", np.array(list("ab") * 15))
    table = assert_counts(path, labels=str(labels))
    assert (outcome(table)[:3], noted(table, "in order")) == (["a", "b", "a"], True)
    ARRAYS[name](path, COUNTS.T)
    with pytest.raises(DataError, match=r"30 rows for the 6 .* --features-in-rows"):
        read(path, labels=str(labels))
    labels = save(tmp_path, "name,y\n" + "".join(f"s{n},{n}\n" for n in range(30)))
    settings = {"labels": str(labels), "target": "y", "features_in_rows": True}
    assert outcome(assert_counts(path, **settings)) == list(range(30))
    assert read_new(path, ["x0"], **settings).ids[1] == "s1"


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.array([[{}]]), "Python objects"), (np.ones((2, 2, 2)), "rows and columns")],
)
def test_arrays_that_are_no_tables(tmp_path, array, message):
    np.save(path := tmp_path / "a.npy", array)
    with pytest.raises(DataError, match=message):
        read(path)
