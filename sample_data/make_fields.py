"""Writes the made-up files of docs/fields.md into the current folder. It needs the dev extra."""

import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy import sparse

rng = np.random.default_rng(0)

# 400 cells of 8 donors. G0 and G1 mark one type, G2 and G3 the other.
is_b, means = rng.random(400) < 0.5, np.tile(rng.lognormal(-2, 1, 300), (400, 1))
means[:, :4] = np.where(is_b[:, None], [2, 2, 0.3, 0.3], [0.3, 0.3, 2, 2])
counts = sparse.csr_matrix(rng.poisson(means * rng.lognormal(0, 0.3, (400, 1))).astype(np.float32))
obs = {"cell_type": np.where(is_b, "B", "T"), "donor": [f"D{n // 50}" for n in range(400)]}
cells = anndata.AnnData(
    counts,
    pd.DataFrame(obs, [f"cell{n}" for n in range(400)]),
    pd.DataFrame(index=[f"G{n}" for n in range(300)]),
)
cells.write_h5ad("cells.h5ad")

# 600 people. Their LDL follows age, rs0, rs1 and rs2. The clinic's file counts the other allele.
frequencies = np.r_[0.3, 0.4, 0.2, rng.beta(0.6, 2, 997) / 2]
copies, age = rng.binomial(2, frequencies, (600, 1000)).astype(float), rng.integers(30, 80, 600)
ldl = 2 + 0.02 * age + copies[:, :3] @ [0.4, -0.3, 0.4] + rng.normal(0, 0.4, 600)
people, variants = [f"P{n}" for n in range(600)], [f"rs{n}" for n in range(1000)]
pd.DataFrame({"IID": people, "age": age, "LDL": ldl.round(2)}).to_csv("traits.csv", index=False)
for name, rows, counted, other in (
    ("cohort", slice(500), *"AG"),
    ("clinic", slice(500, 600), *"GA"),
):
    about = {"iid": people[rows], "sid": variants}
    about |= {"allele_1": [counted] * 1000, "allele_2": [other] * 1000}
    to_bed(f"{name}.bed", copies[rows] if counted == "A" else 2 - copies[rows], about)

# 300 soils, sequenced to unequal depths. OTU0 likes acid, and OTU1 does not.
ph, shares = rng.uniform(4, 8, 300), rng.lognormal(rng.normal(0, 1.5, 150), 0.7, (300, 150))
shares[:, :2] = 5 * np.exp(np.outer(ph - 6, [-1, 1]) + rng.normal(0, 0.7, (300, 2)))
reads = rng.multinomial(rng.integers(500, 8000, 300), shares / shares.sum(axis=1, keepdims=True))
soils = [f"S{n}" for n in range(300)]
table = {
    "format": "Biological Observation Matrix 1.0.0",
    "rows": [{"id": f"OTU{n}", "metadata": None} for n in range(150)],
    "columns": [{"id": soil, "metadata": None} for soil in soils],
    "matrix_type": "dense",
    "data": reads.T.tolist(),
}
Path("soils.biom").write_text(json.dumps(table))
pd.DataFrame({"#SampleID": soils, "pH": ph.round(1)}).to_csv("soils.tsv", sep="\t", index=False)
