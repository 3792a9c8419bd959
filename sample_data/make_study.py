"""Writes a synthetic study of three assays and three outcomes into the current folder."""

from pathlib import Path

import numpy as np
import polars as pl

SAMPLES, NEW_SAMPLES, WITHOUT_PROTEINS = 240, 60, 20


def main():
    rng, rows = np.random.default_rng(0), SAMPLES + NEW_SAMPLES
    ids = pl.Series("sample", [f"S{number:03d}" for number in range(rows)])
    genes, proteins, taxa = (rng.standard_normal((count, rows)) for count in (400, 60, 100))
    genes[1] = proteins[0] + rng.normal(0, 0.5, rows)  # the transcript of the first protein
    noise = rng.standard_normal((3, rows))
    labels = {
        "sample": ids,
        "trait_growth": (genes[0] + proteins[0] + 0.6 * noise[0]).round(2),
        "trait_weight": (genes[0] - genes[2] + 0.8 * noise[1]).round(2),
        "trait_ill": np.where(proteins[0] + genes[2] + 0.7 * noise[2] > 0, "yes", "no"),
    }
    pl.DataFrame(labels).write_csv("traits.csv")
    Path("new").mkdir(exist_ok=True)
    assays = {"rna": ("G", genes), "protein": ("P", proteins), "taxa": ("T", taxa)}
    for name, (letter, values) in assays.items():
        columns = {f"{letter}{number}": own.round(3) for number, own in enumerate(values)}
        table = pl.DataFrame({"sample": ids, **columns})
        first = WITHOUT_PROTEINS * (name == "protein")
        table[first:SAMPLES].sample(fraction=1, shuffle=True, seed=0).write_csv(f"{name}.csv")
        table[SAMPLES:].write_csv(f"new/{name}.csv")


if __name__ == "__main__":
    main()
