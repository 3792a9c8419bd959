"""The failures that users see as one message, never as a traceback."""

NO_TARGET = "No outcome is named. Pass --target COL."
NO_SIGNAL = 3  # an exit code


class FeatcutError(ValueError):
    """The message gives the cause, the place and the remedy."""

    exit_code = 1


class DataError(FeatcutError):
    """The data, a list or a saved result cannot be used."""


class UsageError(FeatcutError):
    """The settings are wrong, whatever the data."""

    exit_code = 2


class DriftError(FeatcutError):
    """The new rows are unlike those that the model was trained on."""

    exit_code = 4


class NoFeaturesError(FeatcutError):
    """The saved run found no signal, so there is no model to apply."""

    exit_code = NO_SIGNAL


def changed_while_read(path: object) -> DataError:
    return DataError(f"{path} changed while it was being read. Run again when it is whole.")


class ConvergenceError(FeatcutError):
    """A solver, named in the one argument, gave up short of the optimum."""

    def __str__(self) -> str:
        return (
            f"The {self.args[0]} solver did not converge, so its fit cannot be trusted. Look for "
            "extreme values in the outcome, the weights and the --always columns."
        )
