"""featcut's whole-process times, as ratios to a peer in the same run.

python -m benchmarks.speed [--quick] [--avx2] [--repeats N] [--work DIR] [CASE | TABLE.parquet ...]
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean, median

from benchmarks.fields import Cells, Documents, Genotypes, fresh_auc, peers_fresh_auc
from benchmarks.measure import measure, warm
from benchmarks.planted import Planted
from benchmarks.tables import Given, Spec, Thirds
from featcut.settings import STAGES

HERE = Path(__file__).parent
PEER_PACKAGES = {
    "peers": ["polars", "pyarrow", "scikit-learn"],
    "adelie": ["adelie", "polars"],  # it needs an older NumPy
    "scanpy": ["scanpy"],
    "released": [f"git+file://{HERE.parent}@bbfd3e5"],  # featcut 0.1.0
}
AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
}


@dataclass(frozen=True)
class Work:
    spec: Spec | Thirds | Given | Cells | Genotypes | Documents
    label: str
    command: str
    score: Callable[[Path, Path], float] | None = None  # of the file and the results, not timed


def run(spec, flags="", label="`run`"):
    task = {"count": "--task count", "survival": "--event event"}.get(spec.planted.task, "")
    return Work(spec, label, f"featcut run {{file}} --target y {task} --out {{out}} -q {flags}")


def run_field(spec, flags="", label="`run`", score=None):
    return Work(
        spec, label, f"featcut run {{file}} --target {spec.TARGET} --out {{out}} -q {flags}", score
    )


def peer(spec, name, label, home="peers", score=None):
    return Work(spec, label, f"{{{home}}} {HERE / 'peers.py'} {name} {{file}}", score)


def against_load(spec, flags=""):
    if spec.form in ("csv", "gzip", "turned"):
        return run(spec, flags), peer(spec, "pyarrow_csv", "pyarrow's CSV load")
    return run(spec, flags), peer(spec, "polars_load", "polars' load")


def against_release(spec, flags=""):
    work = run(spec, flags)
    return work, replace(work, label="featcut 0.1.0", command=f"{{released}} -P -m {work.command}")


def against_glmnet(path):
    table = Given(path)
    ours = Work(table, "", f"featcut run {{file}} {table.flags} --out {{out}} -q")
    script = f"Rscript {HERE / 'glmnet.R'} {{work}}/{path.stem}.doubles"
    return ours, Work(table, "`cv.glmnet`", script)


def outcomes(spec, count, flags="", label=""):
    command = f"featcut run {{file}} --target 'y*' --out {{out}} -q {flags}"
    return Work(spec.but(f"outcomes{count}"), label, command)


WIDE = Spec(4000, Planted(180_000))
TENTH = WIDE.but(columns=18_000)
SWAPS = Spec(2000, Planted(9000))
SMALL = Spec(100, Planted(10_000, true=3))
TALL, MIDDLING = Spec(200_000, Planted(500)), Spec(5000, Planted(300))
LASSO_CV = peer(TALL, "lasso_cv", "polars and `LassoCV`")
STUDY, LITTLE = Spec(2000, Planted(100_000)), Spec(300, Planted(100))
BATCHED, THIRDS = WIDE.but("batched"), Thirds(STUDY)
MILLION = Spec(2000, Planted(1_000_000))
BASE = run(WIDE, label="the regression run")
STAGE = "featcut {} {{file}} --target y --out {{out}} -q"
PIPE = " | ".join(STAGE.format(s) + " --features -" * (s != STAGES[0]) for s in STAGES)
RANDOM = " --strategy random --keep 500 --screen-keep 9000 --iterations 1000000"
TRANSFORM = "featcut transform {model} {file} -o {out}.parquet"
CELLS, GENOTYPES, DOCUMENTS = Cells(50_000), Genotypes(10_000, 200_000), Documents(20_000)
PLINK = "{plink2} --bfile {stem} --glm allow-no-covars --out {out}-plink --silent"

CASES = {
    "regression": against_load(WIDE),
    "floor": (BASE, peer(WIDE, "decoding", "decoding alone")),
    "adelie": (BASE, peer(WIDE, "adelie", "that load and adelie's `cv_grpnet`", "adelie")),
    "piped": (Work(WIDE, "", PIPE), BASE),
    "1.5GB": (run(WIDE, "--memory 1.5GB"), BASE),
    "stability": (run(WIDE, "--stability 20"), BASE),
    "interactions": (run(WIDE, "--interactions"), BASE),
    "transform": (Work(WIDE, "", TRANSFORM), peer(WIDE, "polars_load", "polars' load")),
    "batch": (run(BATCHED, "--batch eight --exclude two"), BASE),
    "pairs": (run(BATCHED, "--batch two --exclude eight"), BASE),
    "blocks": (
        Work(THIRDS, "", f"featcut run {THIRDS.words} --target y --out {{out}} -q"),
        run(STUDY, label="their joined table"),
    ),
    "separate": (outcomes(STUDY, 20, "--separate"), outcomes(STUDY, 1, label="one outcome")),
    "outcomes": (outcomes(LITTLE, 500), outcomes(LITTLE, 50, label="50 outcomes")),
    "tenfold": (BASE, run(TENTH, label="18,000 columns")),
    **{t: (run(WIDE.but(task=t)), BASE) for t in ("binary", "multiclass", "count", "survival")},
    "log-normal": (run(WIDE.but(skewed=True)), BASE),
    **{form: (run(WIDE.but(form)), BASE) for form in ("missing", "int8")},
    "weak": (run(WIDE.but(true=3000, suppressor=False)), BASE),
    "csv": against_load(WIDE.but("csv")),
    "gzip": (run(WIDE.but("gzip")), run(WIDE.but("csv"), label="the plain CSV run")),
    "turned": (
        run(WIDE.but("turned"), "--features-in-rows"),
        run(WIDE.but("csv"), label="the plain CSV run"),
    ),
    **{form: against_load(WIDE.but(form)) for form in ("pandas", "float64")},
    "groups": against_load(TENTH.but("groups")),
    "tall": (run(TALL), LASSO_CV),
    "tall-binary": (run(TALL.but(task="binary")), LASSO_CV),
    "classes": against_release(MIDDLING.but("classes")),
    "sites": against_release(MIDDLING.but("sites"), "--always site"),
    "million": (
        run(MILLION, "--memory 5GB"),
        run(MILLION.but(columns=100_000), "--memory 5GB", "100,000 columns"),
    ),
    "swaps": (
        Work(SWAPS, "", STAGE.format("swap") + RANDOM),
        peer(SWAPS, "refitting", "refitting with scikit-learn"),
    ),
    "small": (run(SMALL), peer(SMALL, "sklearn_import", "importing `sklearn.linear_model`")),
    "cells": (
        run_field(CELLS),
        peer(CELLS, "scanpy_markers", "scanpy's Wilcoxon markers", "scanpy"),
    ),
    "genotypes": (run_field(GENOTYPES), Work(GENOTYPES, "`plink2 --glm`", PLINK)),
    "cells-tenfold": (
        run_field(Cells(500_000), "--memory 6GB"),
        run_field(CELLS, "--memory 6GB", "50,000 cells"),
    ),
    "genotypes-tenfold": (
        run_field(Genotypes(10_000, 2_000_000), "--memory 6GB"),
        run_field(GENOTYPES, "--memory 6GB", "200,000 variants"),
    ),
    "svmlight": (
        run_field(DOCUMENTS, score=fresh_auc),
        peer(DOCUMENTS, "l1_logistic", "an L1 `LogisticRegressionCV`", score=peers_fresh_auc),
    ),
}
QUICK = (
    *("regression", "floor", "binary", "log-normal", "missing", "int8", "csv"),
    *("tall", "tall-binary", "classes", "sites", "small"),
)


def peer_python(folder, name):
    python, ready = folder / name / "bin" / "python", folder / name / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder / name], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEER_PACKAGES[name]], check=True)
        ready.touch()
    return python


def timed(work, folder):
    file, out, model = work.spec.file(folder), folder / "out", folder / "model"
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    pythons = {n: peer_python(folder, n) for n in PEER_PACKAGES if f"{{{n}}}" in work.command}
    if "{model}" in work.command:
        measure(run(work.spec).command.format(file=file, out=model), environment)
    warm(file)
    if not (plink2 := shutil.which("plink2")) and "{plink2}" in work.command:
        raise SystemExit("This case needs plink2 on the PATH. On Debian: apt-get install plink2")
    places = {"file": file, "stem": file.with_suffix(""), "out": out, "model": model}
    places["work"] = folder
    try:
        measured = measure(work.command.format(**places, **pythons, plink2=plink2), environment)
        return replace(measured, score=work.score(file, out)) if work.score else measured
    finally:
        shutil.rmtree(out, ignore_errors=True)


def cells(work, runs):
    """The median time, and a description with the peak memory and any features."""
    names, answer = set(runs[0].output), work.spec.answer
    if "refitting" in work.command:
        seconds = median(float(each.output[0]) for each in runs)
        return seconds, f"{seconds:,.0f} s"
    seconds = median(each.seconds for each in runs)
    text = f"{seconds:.1f} s, {max(each.private_bytes for each in runs) / 1e9:.1f} GB"
    text += f", {len(names & answer)} + {len(names - answer)}" * bool(names and answer)
    return seconds, text + (f", AUC {runs[0].score:.4f} on new rows" if work.score else "")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; default: all")
    parser.add_argument("--quick", action="store_true", help="the main cases, once each")
    parser.add_argument("--avx2", action="store_true", help="hold a newer processor to AVX2")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--work", type=Path, default=HERE / "work")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    compileall.compile_dir(HERE.parent / "featcut", quiet=1)  # as an install from a wheel does
    print("| case | featcut: time, memory, true + false | against | its figures | ratio |")
    print("|---|---|---|---|---|")
    os.environ.update(AVX2 if options.avx2 else {})
    repeats, against_r = options.repeats or (1 if options.quick else 3), []
    for name in options.cases or (QUICK if options.quick else CASES):
        pair = CASES.get(name) or against_glmnet(Path(name).resolve(strict=True))
        rounds = [[timed(work, options.work) for work in pair] for _ in range(repeats)]
        (ours, own), (theirs, other) = map(cells, pair, zip(*rounds, strict=True), strict=True)
        against_r += [ours / theirs] * (name not in CASES)
        row = name if name in CASES else Path(name).stem, own, pair[1].label, other
        print(f"| {' | '.join(row)} | {ours / theirs:.3g} |", flush=True)
    if against_r:
        print(f"| geometric mean | | `cv.glmnet` | | {geometric_mean(against_r):.3g} |")


if __name__ == "__main__":
    main()
