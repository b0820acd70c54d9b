"""The `mien` command. Commands import what they need when they run, so that it starts quickly."""

import os
import sys

import typer

from detector.errors import MienError
from server.cli import (
    bench,
    calls,
    evaluate,
    evidence,
    installation,
    keys,
    operations,
    people,
    train,
    verify,
)
from server.cli.output import EXIT_ERROR, Verdicted, report_error

app = typer.Typer(
    help="Is the person on this call the one who enrolled?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (
    operations,
    calls,
    people,
    verify,
    keys,
    evidence,
    installation,
    train,
    evaluate,
    bench,
):
    app.add_typer(commands.app)


def main() -> None:
    # The matrices are small, and a pool of spinning threads would take cores from the calls.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # likewise torch's, while they wait
    try:
        app()
    except Verdicted as ending:
        sys.exit(ending.status)
    except SystemExit as ending:
        if ending.code != 1:  # which a closed pipe gives
            raise
    except MienError as error:
        report_error(error)
    except OSError as error:
        report_error(MienError("system_error", f"{error.filename or 'System'}: {error.strerror}."))
    except Exception as error:
        _report_unforeseen(error)
    else:
        return
    sys.exit(EXIT_ERROR)  # the usual status of a failure, 1, would read as `suspect`


def _report_unforeseen(error: Exception) -> None:
    if "sqlalchemy" in sys.modules:  # training and benchmarks run where it is not installed
        from server.faults import explained

        if known := explained(error):
            return report_error(known)
    sys.excepthook(type(error), error, error.__traceback__)
