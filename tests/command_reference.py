"""Prints docs/commands.md from the command line itself: make docs"""

from dataclasses import fields

import typer

from featcut.cli.commands import app
from featcut.settings import Settings

CHOICES = {setting.name: setting.metadata["choices"] for setting in fields(Settings)}
PAGE = """\
# Commands

`make docs` writes this page from the program's own help.

{commands}
## Options

{options}"""


def render():
    commands, users = "", {}
    group = typer.main.get_command(app)
    for name, command in group.commands.items():
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        example = command.epilog.removeprefix("Example: ")
        commands += (
            f"### `featcut {name} {' '.join(arguments)}`\n\n{command.help}\n\n    {example}\n\n"
        )
        for option in command.params:
            if option.param_type_name == "option" and not option.hidden:
                choices = "|".join(CHOICES.get(option.name, ()))
                usage = f"{', '.join(option.opts)} {option.metavar or choices}".strip()
                default = option.show_default if isinstance(option.show_default, str) else ""
                users.setdefault((usage.replace("|", "\\|"), option.help, default), []).append(name)
    options = "| option | meaning | default | commands |\n|---|---|---|---|\n"
    for (usage, text, default), names in users.items():
        listed = ", ".join(names).replace("variance, screen, swap, lasso, merge", "the stages")
        options += f"| `{usage}` | {text} | {default} | {listed} |\n"
    return PAGE.format(commands=commands, options=options)


if __name__ == "__main__":
    print(render(), end="")
