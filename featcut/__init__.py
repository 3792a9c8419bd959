"""Find the few named columns of a very wide table that predict an outcome."""

from typing import TYPE_CHECKING, Any

from featcut.version import __version__

if TYPE_CHECKING:
    from featcut.estimator import FeatcutSelector

__all__ = ["FeatcutSelector", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that the command line does not wait for scikit-learn.
    if name == "FeatcutSelector":
        from featcut.estimator import FeatcutSelector

        return FeatcutSelector
    raise AttributeError(f"module 'featcut' has no attribute {name!r}")
