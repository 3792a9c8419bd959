"""What featcut is timed against: python peers.py NAME FILE. Each runs in its own environment."""

import sys
import time


def polars_load(file):
    import polars as pl

    pl.read_parquet(file).to_numpy()


def decoding(file):
    """The floor: parses the footer and decodes on all threads, keeping nothing."""
    import os
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow.parquet as pq

    limits = {"thrift_string_size_limit": 2**31 - 1, "thrift_container_size_limit": 2**31 - 1}
    reader = pq.ParquetFile(file, pre_buffer=False, **limits).reader
    columns, step = range(reader.metadata.num_columns), 1 + (1 << 19) // reader.metadata.num_rows

    def decode(start):
        reader.read_all(column_indices=list(columns[start : start + step]), use_threads=False)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(decode, columns[::step]))


def lasso_cv(file):
    """Prints the columns that it keeps."""
    import numpy as np
    import polars as pl
    from sklearn.linear_model import LassoCV

    table = pl.read_parquet(file)
    x, y = table.drop("y").to_numpy(writable=True), table["y"].to_numpy()
    x -= x.mean(axis=0)
    x /= x.std(axis=0)
    fit = LassoCV(n_jobs=-1).fit(x, y)
    print("\n".join(table.columns[1 + column] for column in np.flatnonzero(fit.coef_)))


def pyarrow_csv(file):
    import pyarrow as pa
    import pyarrow.csv

    with pa.input_stream(file) as stream:
        names = stream.read(1 << 25).partition(b"\n")[0].decode().split(",")
    types = dict.fromkeys(names, pa.float32()) | {"feature": pa.string()}
    pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(block_size=256 << 20),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types),
    )


def adelie(file):
    """Prints the columns that its cross-validated lasso keeps."""
    import adelie as ad
    import numpy as np
    import polars as pl

    table = pl.read_parquet(file)
    y, names = table["y"].to_numpy().astype(np.float32), table.columns[1:]
    x = table.drop("y").to_numpy(writable=True)
    del table
    x -= x.mean(axis=0)
    x /= np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    options = {"n_threads": 2, "progress_bar": False}
    glm = ad.glm.gaussian(y)
    found = ad.cv_grpnet(x, glm, n_folds=5, lmda_path_size=30, min_ratio=0.1, seed=0, **options)
    fit = ad.grpnet(x, glm, lmda_path=found.lmdas[: found.best_idx + 1], **options)
    print("\n".join(names[column] for column in fit.betas[-1].indices))


def refitting(file):
    """Prints the seconds that a million random proposals would take, from the rate of 100."""
    import numpy as np
    import polars as pl
    from sklearn.linear_model import LinearRegression

    table = pl.read_parquet(file)
    x, y, rng = table.drop("y").to_numpy(), table["y"].to_numpy(), np.random.default_rng(0)
    inside, start = np.arange(500), time.perf_counter()
    for _ in range(100):
        proposal = inside.copy()
        proposal[rng.integers(500)] = rng.integers(500, x.shape[1])
        LinearRegression().fit(x[:, proposal], y).score(x[:, proposal], y)
    print((time.perf_counter() - start) * 10_000)


def scanpy_markers(file):
    """Prints each type's five best."""
    import scanpy as sc

    cells = sc.read_h5ad(file)
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    sc.tl.rank_genes_groups(cells, "y", method="wilcoxon")
    print("\n".join(gene for rank in cells.uns["rank_genes_groups"]["names"][:5] for gene in rank))


def l1_logistic(file):
    """Saves its coefficients beside the file, and prints the columns that have one."""
    import numpy as np
    from sklearn.datasets import load_svmlight_file
    from sklearn.linear_model import LogisticRegressionCV

    x, y = load_svmlight_file(file, zero_based=False)
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)  # for liblinear
    options = {"solver": "liblinear", "scoring": "roc_auc", "n_jobs": -1, "random_state": 0}
    (coef,) = (
        LogisticRegressionCV(l1_ratios=[1], use_legacy_attributes=False, **options).fit(x, y).coef_
    )
    np.save(f"{file}.npy", coef)
    print("\n".join(map(str, np.flatnonzero(coef) + 1)))


def sklearn_import(file):
    import sklearn.linear_model  # noqa: F401


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
