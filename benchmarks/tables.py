"""Writes the planted tables that the benchmarks read, each once, into a work folder."""

import gzip
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.planted import Planted


@dataclass(frozen=True)
class Spec:
    rows: int
    planted: Planted
    form: str = "parquet"

    @property
    def answer(self):
        return self.planted.answer

    def but(self, form=None, **changes):
        return Spec(self.rows, replace(self.planted, **changes), form or self.form)

    @property
    def name(self):
        planted = self.planted
        name = f"{self.rows}x{planted.columns}-{planted.task}-{planted.true}-{self.form}"
        return name + "-skewed" * planted.skewed

    def file(self, work: Path) -> Path:
        name = self.name
        ending = {"csv": "csv", "gzip": "csv.gz", "turned": "csv"}.get(self.form, "parquet")
        file = work / f"{name}.{ending}"
        if not file.exists():
            partial = work / f"{name}.partial"
            self._write(partial, work)
            partial.rename(file)
        return file

    def _write(self, file, work):
        if self.form == "gzip":
            with self.but("csv").file(work).open("rb") as plain, gzip.open(file, "wb", 1) as packed:
                shutil.copyfileobj(plain, packed, 1 << 24)
            return
        x, outcome = self.planted.draw(self.rows)
        if self.form in ("classes", "sites"):
            outcome = _with_levels(self.form, x, outcome, self.planted)
        if self.form == "batched":
            outcome = _with_batches(x, outcome)
        elif self.form.startswith("outcomes"):
            outcome = _more_outcomes(int(self.form.removeprefix("outcomes")), x)
        elif self.form.startswith("third"):
            _write_third(file, int(self.form.removeprefix("third")), x, outcome, self.planted)
            return
        names, options = [*outcome, *self.planted.names], {"use_dictionary": False}
        if self.form in ("csv", "turned"):
            _write_text(file, np.array([*outcome.values()]), x, names, self.form == "turned")
            return
        if self.form == "float64":
            x = x.astype(float)
        elif self.form == "int8":
            x = np.array([np.digitize(c / c.std(), [-0.5, 0.8]).astype(np.int8) for c in x])
        elif self.form == "missing":
            rng = np.random.default_rng(0)
            x = [pa.array(column, mask=rng.random(self.rows) < 0.05) for column in x]
        elif self.form == "groups":
            options["row_group_size"] = self.rows // 20
        elif self.form == "pandas":
            options = {}  # the defaults that pandas writes with: dictionary pages and snappy
        pq.write_table(pa.table([*outcome.values(), *x], names=names), file, **options)


def _with_batches(x, outcome):
    """Eight plates that shift y and every tenth column; and pairs within them."""
    rng, pair = np.random.default_rng(0), np.arange(x.shape[1]) // 2
    plate = pair % 8
    x[::10] += (x[::10].std(axis=1, keepdims=True) * rng.standard_normal((len(x[::10]), 8)))[
        :, plate
    ]
    return {"y": outcome["y"] + rng.normal(0, 0.5, 8)[plate], "eight": plate, "two": pair}


def _more_outcomes(count, x):
    """Each has five true columns of its own."""
    rng = np.random.default_rng(0)
    true = x[rng.integers(len(x), size=(count, 5))]
    signal = (true / true.std(axis=2, keepdims=True)).sum(axis=1)
    return {f"y{n}": own + rng.normal(0, 1.5, len(own)) for n, own in enumerate(signal)}


def _write_third(file, part, x, outcome, planted):
    """Of the columns, with the rows in an order of its own. The first has the outcome."""
    own, order = slice(part, None, 3), np.random.default_rng(part).permutation(x.shape[1])
    columns = {"sample": np.char.add("s", order.astype(str))}
    columns |= {"y": outcome["y"][order]} if part == 0 else {}
    columns |= dict(zip(planted.names[own], x[own].take(order, axis=1), strict=True))
    pq.write_table(pa.table(columns), file, use_dictionary=False)


@dataclass(frozen=True)
class Thirds:
    """A table as three files."""

    whole: Spec
    answer = frozenset()

    def file(self, work: Path) -> Path:
        first, *_ = [self.whole.but(f"third{part}").file(work) for part in range(3)]
        return first

    @property
    def words(self):
        name = f"{{work}}/{self.whole.but('third').name}"
        return " ".join(f"block{part}={name}{part}.parquet" for part in range(3))


def _with_levels(form, x, outcome, planted):
    """100 classes with their own means in the true columns of `x`; or 500 sites that shift y."""
    rng, rows = np.random.default_rng(0), x.shape[1]
    if form == "sites":
        sites = rng.integers(500, size=rows)
        y = outcome["y"] + rng.normal(0, 0.5, 500)[sites]
        return {"y": y, "site": np.char.add("site", sites.astype(str))}
    classes = rng.integers(100, size=rows)
    for column in np.flatnonzero(np.isin(planted.names, list(planted.answer))):
        x[column] += x[column].std() * rng.standard_normal(100)[classes]
    return {"y": np.char.add("class", classes.astype(str))}


@dataclass(frozen=True)
class Given:
    """A table of your own, in Parquet. Its outcome is `target`, or else `time` and `event`."""

    path: Path
    answer = frozenset()

    def file(self, work: Path) -> Path:
        """R gets a copy that costs it no time to read, and a line with the family and the rows."""
        table, copy = pl.read_parquet(self.path), work / f"{self.path.stem}.doubles"
        if "target" not in table.columns:
            family, outcome = "cox", table.select("time", "event")
        elif (classes := table["target"].n_unique()) > 20:
            family, outcome = "gaussian", table.select("target")
        else:
            family = "binomial" if classes == 2 else "multinomial"
            outcome = table.select(pl.col("target").rank("dense"))
        features = table.drop(outcome.columns).cast(pl.Float64).fill_null(strategy="mean")
        np.hstack([outcome.to_numpy(), features.to_numpy()]).astype(float).T.tofile(copy)
        Path(f"{copy}.txt").write_text(f"{family} {len(table)}\n")
        return self.path

    @property
    def flags(self):
        is_survival = "target" not in pq.read_schema(self.path).names
        return "--target time --event event" if is_survival else "--target target"


def _write_text(file, outcome, x, names, turned):
    """Three decimals a cell. One long column is written many times faster than a wide table."""
    cells = np.vstack([outcome.astype(np.float32), x])
    lines = cells if turned else cells.T
    header = ["feature", *(f"s{row}" for row in range(x.shape[1]))] if turned else names
    with file.open("wb") as stream:
        stream.write(",".join(header).encode() + b"\n")
        step = max(1, 4_000_000 // lines.shape[1])
        for start in range(0, len(lines), step):
            part = lines[start : start + step]
            text = pl.DataFrame({"": part.ravel()}).write_csv(
                include_header=False, float_precision=3
            )
            text = np.frombuffer(text.encode(), np.uint8).copy()
            ends = np.flatnonzero(text == ord("\n"))
            text[ends] = ord(",")
            text[ends[lines.shape[1] - 1 :: lines.shape[1]]] = ord("\n")
            for name, line in zip(names[start:], text.tobytes().splitlines(True), strict=False):
                stream.write(f"{name},".encode() * turned + line)
