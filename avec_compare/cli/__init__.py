"""The command line: parse options, call the library, print."""

import gc
import importlib
import logging
from typing import NamedTuple

import click

from avec_compare import __version__
from avec_compare.support.messages import InputError, log


class CommandEntry(NamedTuple):
    """The module of `avec_compare.cli` that defines a command, and its summary in `--help`."""

    module_name: str
    summary: str


COMMANDS = {
    "demo": CommandEntry("demo", "Run the main commands on small synthetic corpora."),
    "check": CommandEntry("corpora", "Summarize a corpus and report its errors."),
    "train": CommandEntry("training", "Train a model, and predict devel and test."),
    "predict": CommandEntry("predicting", "Apply a trained run to new audio."),
    "score": CommandEntry("scoring", "Score predictions, with a 95 % confidence interval."),
    "compare": CommandEntry("scoring", "Test whether the scores of two systems differ."),
    "runs": CommandEntry("scoring", "Rank runs in one table."),
    "report": CommandEntry("reporting", "Write a self-contained HTML report."),
    "fuse": CommandEntry("fusing", "Fuse runs into a new run."),
    "import": CommandEntry("training", "Import another tool's predictions as a run."),
    "sweep": CommandEntry("training", "Train over a grid of settings, and tabulate the scores."),
    "run": CommandEntry("recipes", "Run a recipe, from a corpus to a submission."),
    "submit": CommandEntry("submitting", "Write, validate and log a submission."),
    "validate": CommandEntry("submitting", "Check a submission's format, without test labels."),
    "trials": CommandEntry("trials", "List the logged trials, or record the organisers' reply."),
    "tasks": CommandEntry("tasks", "List the supported challenges and corpora."),
    "template": CommandEntry("corpora", "Print a manifest template for your own corpus."),
    "features": CommandEntry("corpora", "Extract features into the cache, or export them."),
    "cache": CommandEntry("corpora", "Show the cache's directory and size, or clear it."),
}


class LazyGroup(click.Group):
    """A group that imports a command's module on use, and prints errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.disable()  # imports create no garbage, and collection slows the start
        try:
            module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name].module_name}")
        finally:
            gc.enable()
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(error.command_line_message) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}.") from None
        except MemoryError:
            raise click.ClickException(
                "Out of memory. Try fewer features or a smaller model."
            ) from None


class StderrHandler(logging.Handler):
    """A handler that prints progress, and each distinct warning once, to standard error."""

    def __init__(self) -> None:
        super().__init__()
        self.printed_warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            click.secho(message, err=True, dim=True)
        elif message not in self.printed_warnings:
            self.printed_warnings.add(message)
            click.echo(f"{click.style('Notice:', fg='yellow')} {message}", err=True)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="avec-compare")
@click.option("-q", "--quiet", is_flag=True, help="Hide progress. Print notices and results only.")
@click.pass_context
def main(ctx: click.Context, quiet: bool) -> None:
    """Train, score and compare systems that recognise emotion in speech, and enter challenges.

    A system predicts a class or values for each clip, or contours along recordings. Start with
    `avec-compare demo`, or with `avec-compare train --data DIR` on your own labelled audio.
    """
    handlers, level = log.handlers, log.level

    @ctx.call_on_close
    def restore_logger() -> None:
        log.handlers = handlers
        log.setLevel(level)

    log.handlers = [StderrHandler()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
