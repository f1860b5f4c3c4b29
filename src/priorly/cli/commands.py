"""Each command is a thin shell around the function of the same name."""

from importlib import import_module
from types import ModuleType

import click

import priorly as library
from priorly.cli.terminal import showing_progress
from priorly.errors import PriorlyError

REFUSED = 2
INTERRUPTED = 130

COMMANDS = ("fit", "update", "compare", "decide", "elicit", "coherence", "bootstrap", "mcse", "pick", "export")
"""Each is defined in the module of its name, or of the command that it goes with."""
_BESIDE = {"update": "fit"}


class _Commands(click.Group):
    """A command returns its answer, which is printed once the line of progress is gone."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"priorly.cli.{_BESIDE.get(cmd_name, cmd_name)}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> None:
        try:
            with showing_progress():
                answer = super().invoke(ctx)
        except PriorlyError as refusal:
            click.echo(f"priorly: {refusal}", err=True)
            ctx.exit(REFUSED)
        except KeyboardInterrupt:
            click.echo("priorly: interrupted", err=True)
            ctx.exit(INTERRUPTED)
        click.echo(answer)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(library.__version__)
def priorly() -> None:
    """Bayesian inference from a blackboard model and a table."""
    _put_off("f2py")
    _put_off("testing")


def _put_off(name: str) -> None:
    """Import this part of NumPy only if something in it is used.

    SciPy copies every name in NumPy's namespace, which loads the Fortran wrapper and the test tools. That takes longer
    than a small fit.
    """
    stand_in = ModuleType(f"numpy.{name}")
    vars(stand_in)["__getattr__"] = lambda attribute: getattr(import_module(f"numpy.{name}"), attribute)
    vars(import_module("numpy")).setdefault(name, stand_in)
