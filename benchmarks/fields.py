"""Planted single cells, genotypes and word counts, written in their fields' own formats."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse


class _Written:
    """A folder of files, made once. `FILE` is the one to name."""

    TARGET = "y"

    def file(self, work: Path) -> Path:
        folder = work / f"{type(self).__name__.lower()}-{self.rows}x{self.columns}"
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            self.write(partial / self.FILE)
            partial.rename(folder)
        return folder / self.FILE


def _counts(shares, totals, rng):
    """A row for each total: so many draws among the columns, with these `shares`."""
    urn = np.repeat(np.arange(len(shares), dtype=np.int32), rng.multinomial(1 << 22, shares))
    drawn = urn[rng.integers(len(urn), size=totals.sum())]
    draws = np.ones(len(drawn), np.float32), drawn, np.r_[0, totals.cumsum()].astype(np.int32)
    counts = sparse.csr_array(draws, (len(totals), len(shares))).tocsc()
    counts.sum_duplicates()
    return counts.tocsr()


@dataclass(frozen=True)
class Cells(_Written):
    """Poisson counts, 5% of them non-zero, with log-normal gene means and depths.

    A marker has a mean of 0.2 outside its type, and eight times that inside.
    """

    rows: int
    columns: int = 20_000
    types: int = 10
    seed: int = 0
    FILE = "cells.h5ad"

    @cached_property
    def _markers(self):
        return np.random.default_rng(self.seed).choice(self.columns, (self.types, 5), replace=False)

    @property
    def answer(self):
        return {f"G{gene}" for gene in self._markers.ravel()}

    def _runs(self, types):
        rng = np.random.default_rng([self.seed, 1])
        means = 0.02 * rng.lognormal(0, 1.5, self.columns)
        means[self._markers] = 0.2
        for own in np.array_split(types, 1 + self.rows // 5000):
            depth = rng.lognormal(0, 0.35, len(own))
            counts = _counts(means / means.sum(), rng.poisson(depth * means.sum()), rng)
            raised = rng.poisson(7 * 0.2 * depth.repeat(5)).astype(np.float32)
            places = np.arange(len(own)).repeat(5), self._markers[own].ravel()
            yield sparse.csr_matrix(counts + sparse.csr_array((raised, places), counts.shape))

    def write(self, file):
        import anndata
        import h5py
        import pandas as pd

        types = np.random.default_rng([self.seed, 2]).integers(self.types, size=self.rows)
        obs = pd.DataFrame({"y": [f"type{n}" for n in types]}, [f"c{n}" for n in range(self.rows)])
        var = pd.DataFrame(index=[f"G{gene}" for gene in range(self.columns)])
        anndata.AnnData(obs=obs, var=var).write_h5ad(file)
        with h5py.File(file, "a") as stored:
            runs = self._runs(types)
            anndata.io.write_elem(stored, "X", next(runs))
            for run in runs:
                anndata.io.sparse_dataset(stored["X"]).append(run)


@dataclass(frozen=True)
class Genotypes(_Written):
    """Unlinked variants with frequencies from 5% to 50%. The causal ones explain equal shares."""

    rows: int
    columns: int
    causal: int = 20
    explained: float = 0.4
    missing: float = 0.01
    seed: int = 0
    FILE, TARGET = "genotypes.bed", "PHENOTYPE"

    @cached_property
    def _causal(self):
        return np.random.default_rng(self.seed).choice(self.columns, self.causal, replace=False)

    @property
    def answer(self):
        return {f"rs{variant}" for variant in self._causal}

    def write(self, file):
        rng, signal = np.random.default_rng([self.seed, 1]), np.zeros(self.rows)
        step, width = max(1, 1_000_000 // self.rows), -(-self.rows // 4)
        with file.open("wb") as stream:
            stream.write(b"l\x1b\x01")
            for start in range(0, self.columns, step):
                count = min(step, self.columns - start)
                limits = (256 * rng.uniform(0.05, 0.5, (count, 1))).astype(np.uint8)
                draws = rng.bit_generator.random_raw(count * width).view(np.uint8)
                one, other = (draws.reshape(2, count, -1) < limits).view(np.uint8)
                for variant in self._causal[(self._causal - start) // step == 0] - start:
                    own = (one[variant] + other[variant])[: self.rows]
                    signal += rng.choice([-1, 1]) * (own - own.mean()) / own.std()
                codes = 3 - (one | other) - 2 * (one & other)
                codes.flat[rng.integers(codes.size, size=int(self.missing * codes.size))] = 1
                codes[:, self.rows :] = 0
                stream.write(sum(codes[:, n::4] << 2 * n for n in range(4)).tobytes())
        y = np.sqrt(self.explained) * signal / signal.std()
        y += np.sqrt(1 - self.explained) * rng.standard_normal(self.rows)
        variants = (f"1\trs{n}\t0\t{n + 1}\tA\tG\n" for n in range(self.columns))
        file.with_suffix(".bim").write_text("".join(variants))
        people = (f"p{n} p{n} 0 0 0 {value:.5f}\n" for n, value in enumerate(y))
        file.with_suffix(".fam").write_text("".join(people))


@dataclass(frozen=True)
class Documents(_Written):
    """Which words each has, 0.1% of all, by Zipf's law. Fifty fairly common ones set the odds.

    Beside the file lies `fresh.svm`, with as many new rows.
    """

    rows: int
    columns: int = 100_000
    seed: int = 0
    FILE = "documents.svm"

    @cached_property
    def _plan(self):
        rng = np.random.default_rng(self.seed)
        ranks = rng.permutation(self.columns)
        true = np.flatnonzero(np.isin(ranks, rng.choice(500, 50, replace=False)))
        shares = 1 / (ranks + 50)
        return shares / shares.sum(), true, rng.uniform(1, 2, 50) * rng.choice([-1, 1], 50)

    @property
    def answer(self):
        return {str(word + 1) for word in self._plan[1]}

    def write(self, file):
        from sklearn.datasets import dump_svmlight_file

        shares, true, weights = self._plan
        for sample, own in enumerate([file, file.with_name("fresh.svm")]):
            rng = np.random.default_rng([self.seed, 1, sample])
            x = _counts(shares, rng.poisson(102, self.rows), rng).sign()
            y = x[:, true] @ weights + rng.logistic(size=self.rows) > 0
            dump_svmlight_file(x, y.astype(int), str(own), zero_based=False)


def _auc(file, predict):
    from sklearn.datasets import load_svmlight_file
    from sklearn.metrics import roc_auc_score

    x, y = load_svmlight_file(file.with_name("fresh.svm"), zero_based=False)
    return roc_auc_score(y, predict(x))


def fresh_auc(file, out):
    """Of featcut's model of the `Documents` in the file."""
    command = [sys.executable, "-m", "featcut", "predict", out, file.with_name("fresh.svm")]
    predictions = pl.read_csv(subprocess.run(command, check=True, capture_output=True).stdout)
    return _auc(file, lambda _: predictions["probability_1"])


def peers_fresh_auc(file, _):
    coef = np.load(f"{file}.npy")
    return _auc(file, lambda x: x[:, : len(coef)] @ coef[: x.shape[1]])
