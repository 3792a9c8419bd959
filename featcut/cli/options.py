"""Turns the settings into command-line options, and the options and a config file back."""

import inspect
import os
import re
import tomllib
import types
from collections.abc import Callable
from dataclasses import Field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from featcut.errors import DataError, UsageError
from featcut.settings import STAGES, Settings, flag, is_pattern

_SETTINGS = {setting.name: setting for setting in fields(Settings) if setting.name != "targets"}
_PANELS = {"file": "Reading", "study": "Outcome and study design", "running": "Running"}
DEFAULT_OUT = "featcut-out"

Tables = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="The table; or several of the same samples, each as PATH or NAME=PATH.",
        show_default=False,
    ),
]
NewTables = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="The table or tables; - is standard input.",
        callback=lambda words: [re.sub(r"(^|=)-$", r"\1/dev/stdin", word) for word in words],
    ),
]
Results = Annotated[Path, typer.Argument(metavar="DIR", help="The results folder.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", help=".csv or .parquet; default: standard output."
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The results folder.", show_default=DEFAULT_OUT)
]
Features = Annotated[
    str | None, typer.Option(metavar="FILE|-", help="The incoming list; default: all columns.")
]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Settings in TOML; flags win.", rich_help_panel="Running"),
]
Quiet = Annotated[
    bool, typer.Option("-q", "--quiet", help="Say nothing but errors.", rich_help_panel="Running")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="The probability from which a row counts as positive."),
]
AllowDrift = Annotated[
    bool,
    typer.Option("--allow-drift", help="Go on, even if the rows are unlike the training rows."),
]
AbsentAsZero = Annotated[
    bool,
    typer.Option("--absent-as-zero", help="A column of counts that the file lacks is all zero."),
]
AllowAbsent = Annotated[
    bool,
    typer.Option("--allow-absent", help="Estimate the features that the file lacks from the rest."),
]
Separate = Annotated[
    bool, typer.Option("--separate", help="A list for each outcome, in DIR/<outcome>/.")
]
# For config files too, but no settings.
SWITCHES = ("quiet", "allow_drift", "absent_as_zero", "allow_absent", "separate")


def _value_type(setting: Field[Any]) -> Any:
    if setting.metadata["choices"]:
        return Literal[setting.metadata["choices"]]
    if get_origin(setting.type) is tuple or setting.name == "target":
        return list[str]
    return get_args(setting.type)[0] if isinstance(setting.type, types.UnionType) else setting.type


def _option(setting: Field[Any], stage: str | None) -> inspect.Parameter:
    group, names = setting.metadata["group"], [flag(setting.name)]
    if setting.name == f"{stage}_keep":
        names.insert(0, "--keep")
    option = typer.Option(
        *names,
        help=setting.metadata["help"],
        metavar=setting.metadata["value"] or None,
        show_default=str(setting.default) if setting.default else False,
        rich_help_panel=_PANELS.get(group, "Selection"),
        # Any stage takes the others' flags, so that one set of flags serves a whole pipe.
        hidden=stage is not None and group in STAGES and group != stage,
    )
    annotation: Any = Annotated[_value_type(setting) | None, option]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(setting.name, kind, default=None, annotation=annotation)


def with_settings(names: list[str], stage: str | None = None) -> Callable[[Any], Any]:
    """Gives a command that takes `**flags` an option for each named setting."""

    def decorate(command: Any) -> Any:
        own = list(inspect.signature(command).parameters.values())[:-1]
        parameters = own + [_option(_SETTINGS[name], stage) for name in names if name in _SETTINGS]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate


def gather(flags: dict[str, Any], config: Path | None) -> dict[str, Any]:
    """What the user set, by flag or else in the config file, among the keys of `flags`."""
    given = {name: value for name, value in _read_config(config).items() if name in flags}
    given |= {
        name: value for name, value in flags.items() if value is not None and value is not False
    }
    for name in given.keys() & {"exclude", "always", "missing"}:
        given[name] = tuple(dict.fromkeys(n for word in given[name] for n in _expand(word)))
    if "block" in given:
        given["block"] = tuple(given["block"])
    given |= _targets(given.pop("target", []))
    # The libraries read these when they are imported. Our own threads share out the BLAS work.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    if (threads := given.get("threads", 0)) > 0:
        limits = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "ARROW_IO_THREADS", "RAYON_NUM_THREADS")
        os.environ.update(dict.fromkeys(limits, str(threads)))
    return given


def _targets(words: list[str]) -> dict[str, Any]:
    """A column may have a name that starts with @, so that means a file only if there is one."""
    names = [
        n for w in words for n in (_expand(w) if w[:1] == "@" and Path(w[1:]).is_file() else [w])
    ]
    if len(names := list(dict.fromkeys(names))) == 1 and not is_pattern(names[0]):
        return {"target": names[0]}
    return {"targets": tuple(names)} if names else {}


def _expand(word: str) -> list[str]:
    if not word.startswith("@"):
        return [word]
    try:
        return [line for line in Path(word[1:]).read_text("utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError as error:
        raise DataError(f"{word[1:]} is not UTF-8 text. Save it as UTF-8.") from error


def _read_config(config: Path | None) -> dict[str, Any]:
    if config is None:
        return {}
    try:
        content = tomllib.loads(config.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{config} is not valid TOML in UTF-8: {error}.") from error
    return {k.replace("-", "_"): _checked(config, k, value) for k, value in content.items()}


def _checked(config: Path, key: str, value: Any) -> Any:
    kinds = {name: _value_type(each) for name, each in _SETTINGS.items()}
    kinds |= {"out": str} | dict.fromkeys(SWITCHES, bool)
    if (kind := kinds.get(key.replace("-", "_"))) is None:
        near = "".join(f" Did you mean '{name}'?" for name in get_close_matches(key, kinds, 1))
        raise UsageError(f"{config}: unknown key '{key}'. Keys are the names of flags.{near}")
    if kind == list[str]:
        value, kind = [str(value)] if type(value) in (str, int) else value, list
    elif get_origin(kind) is Literal:
        kind = str
    elif type(value) is int and kind in (float, str):
        value = kind(value)
    if type(value) is not kind or (kind is list and not all(isinstance(v, str) for v in value)):
        wanted = {str: "text", list: "a list of names", bool: "true or false"}.get(kind, "a number")
        raise UsageError(f"{config}: '{key}' must be {wanted}, not {value!r}.")
    return value
