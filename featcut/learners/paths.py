"""One training set's rival models. Each is a path of fits, walked only as far as anyone asks."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from featcut import tuning
from featcut.arrays import Floats, Indices, Mask, linear
from featcut.errors import ConvergenceError
from featcut.families.base import Outcome
from featcut.learners.design import Design, Fit
from featcut.learners.search import Shortlist
from featcut.learners.training import TrainingSet
from featcut.model.terms import Basis, singles, variables_of
from featcut.solvers.newton import minimise, most_refitted, prior, refit
from featcut.solvers.ridge import Components, ridge_fit

Step = Callable[[Design, int, Floats], Floats | None]  # from the last fit; None: go no further


class Path:
    """Several training sets may share an inner fold; what it fits does not depend on who asks."""

    def __init__(self, design: Callable[[], Design], steps: int, step: Step) -> None:
        self._design, self._steps, self._step = design, steps, step
        self._coefs: list[Floats] = []
        self._lock = threading.Lock()
        self.converged = True

    def reaches(self, step: int) -> bool:
        with self._lock:
            while len(self._coefs) < min(step + 1, self._steps):
                self._extend(self._design())
            return step < len(self._coefs)

    def at(self, step: int) -> Floats:
        """Past its end, a path stays where it ended."""
        return self._coefs[step if self.reaches(step) else -1]

    def _extend(self, design: Design) -> None:
        last = self._coefs[-1] if self._coefs else design.baseline
        try:
            coef = self._step(design, len(self._coefs), last)
        except ConvergenceError:
            coef, self.converged = None, False
        if coef is None:
            self._coefs += [] if self._coefs else [last]
            self._steps = len(self._coefs)
        else:
            self._coefs.append(coef)


class Rivals:
    def __init__(
        self,
        training: TrainingSet,
        shortlist: Shortlist,
        keep_design: bool,
        stride: int,
        scale: int = Basis.VALUE,
    ) -> None:
        """The LASSO takes `stride` steps at a time. Sets whose paths are compared must share it."""
        self.training = training.on_scale(shortlist.searched.log_outcome)
        self.searched, self.shortlist, self.scale = shortlist.searched, shortlist, scale
        self.terms = singles(training.catalog.variables(shortlist.columns, scale))
        self.terms += [*shortlist.extra_terms, *self.searched.terms]
        self._on_scale, self._offshoots = {scale: self}, list[Rivals]()
        self._keep_design, self.stride = keep_design, stride
        self._design: Design | None = None
        self._condensed: tuple[Floats, Outcome] | None = None
        self._components: dict[str, Components] = {}
        self.paths = {
            "null": Path(self.design, 1, lambda design, *_: design.baseline),
            "search": Path(self.design, 1, lambda design, *_: self.searched.on(design)),
            "lasso": Path(self.design, tuning.LASSO_STEPS // stride, self._lasso),
            "refit": Path(self.design, tuning.LASSO_STEPS // stride, self._relaxed_lasso),
            "ridge": Path(self.design, tuning.RIDGE_STEPS, self._ridge),
            "polynomial": Path(self.design, tuning.RIDGE_STEPS, self._polynomial),
        }

    def on_scale(self, scale: int) -> Rivals:
        """The same rivals, with each column on this scale if it has it."""
        if scale not in self._on_scale:
            other = Rivals(self.training, self.shortlist, self._keep_design, self.stride, scale)
            self._on_scale.setdefault(scale, other)._on_scale = self._on_scale
            self._offshoots.append(other)
        return self._on_scale[scale]

    @cached_property
    def on_plain_outcome(self) -> Rivals:
        """The same rivals and searched terms, for the outcome in its own units."""
        if not self.searched.log_outcome:
            return self
        design = Design(self.training.on_scale(logged=False), self.searched.terms, precise=True)
        coef, members = (
            refit(design.x, design.outcome, design.baseline),
            design.positions(self.searched.terms),
        )
        shortlist = replace(self.shortlist, searched=Fit.of(design, members, coef[members]))
        plain = Rivals(self.training, shortlist, self._keep_design, self.stride, self.scale)
        self._offshoots.append(plain)
        return plain

    def unconverged(self) -> set[str]:
        """The paths that ended early, on any scale."""
        own = {name for name, path in self.paths.items() if not path.converged}
        return own.union(*(each.unconverged() for each in self._offshoots))

    def design(self) -> Design:
        design = self._design or Design(self.training, self.terms)
        if self._keep_design:
            self._design = design
        return design

    @cached_property
    def _largest_penalty(self) -> float:
        """The least penalty that keeps every feature out."""
        design = self.design()
        residual, _ = design.outcome.derivatives(linear(design.baseline, design.x))
        return abs(design.x[design.fixed :] @ residual.T.astype(design.x.dtype)).max() + 1e-12

    def penalty(self, step: int) -> float:
        return float(self._largest_penalty * tuning.LASSO_STEP ** (self.stride * (step + 1)))

    def _lasso(self, design: Design, step: int, last: Floats) -> Floats | None:
        if np.count_nonzero(last) > tuning.MOST_TERMS:
            return None
        lasso, ridge = self.penalty(step) * _free(design), prior(len(last), design.outcome)
        x, outcome = self._condensed or design.outcome.condensed(design.x)
        if x is not design.x:
            self._condensed = x, outcome
        return minimise(x, outcome, last, lasso, ridge, _tolerance(design, last))

    def _relaxed_lasso(self, design: Design, step: int, last: Floats) -> Floats | None:
        """The LASSO's small models without its shrinkage."""
        coef = self.paths["lasso"].at(step).copy()
        used = np.flatnonzero(coef.any(axis=1) | ~_free(design))
        if len(used) - design.fixed > min(tuning.MOST_RELAXED_TERMS, most_refitted(design.outcome)):
            return None
        coef[used] = refit(design.x[used], design.outcome, coef[used], 0.1)
        return coef

    def _ridge(self, design: Design, step: int, last: Floats) -> Floats:
        return self._ridge_on(design, step, last, "ridge", slice(None))

    def _polynomial(self, design: Design, step: int, last: Floats) -> Floats:
        """Ridge on the terms that are made of the searched model's variables."""
        searched = set(variables_of(self.searched.terms).tolist())
        used = design.positions(filter(searched.issuperset, design.terms))
        return self._ridge_on(design, step, last, "polynomial", used)

    def _ridge_on(
        self, design: Design, step: int, last: Floats, path: str, used: Indices | slice
    ) -> Floats:
        x, outcome = design.x[used], design.outcome
        if path not in self._components:
            self._components[path] = Components(x, _free(design)[used])
        _, curvature = outcome.derivatives(linear(design.baseline, design.x))
        strength = tuning.RIDGE_STEP**step * curvature.sum(axis=1).mean() * len(design.x)
        ridge = np.where(_free(design), strength, prior(len(design.x), outcome))[used]
        coef, tolerance = last.copy(), _tolerance(design, last) / 10
        solve = self._components[path].preconditioner(outcome, linear(last[used], x), ridge)
        coef[used] = ridge_fit(x, outcome, last[used], ridge, tolerance, solve)
        return coef


def _free(design: Design) -> Mask:
    return np.arange(len(design.x)) >= design.fixed


def _tolerance(design: Design, coef: Floats) -> float:
    """A change of the loss that no choice could notice."""
    return 0.005 * design.outcome.rows**0.5 * design.outcome.dispersion(linear(coef, design.x))
