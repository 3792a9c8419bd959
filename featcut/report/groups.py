"""The merged groups of a saved model."""

from dataclasses import dataclass

from featcut.model.saved import Model


@dataclass(frozen=True)
class MergedGroup:
    loadings: dict[str, float]  # by member
    explained: float | None


def merged_groups(model: Model) -> list[MergedGroup]:
    return [
        MergedGroup(
            {
                model.inputs[n].column: each
                for n, each in zip(term.inputs, term.loadings, strict=True)
            },
            term.explained_variance,
        )
        for term in model.terms
        if term.loadings is not None
    ]
