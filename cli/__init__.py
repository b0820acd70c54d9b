"""The `mien` command, and the exit status with which each kind of failure ends it."""

import os
import sys

import typer

from cli.commands import bench, evaluate, keys, models, profiles, reports, serve, train, verify
from cli.output import EXIT_ERROR, VerdictExit, report_error
from common.errors import MienError

app = typer.Typer(
    help="Is the person on this call the one who enrolled?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (serve, profiles, verify, keys, reports, models, train, evaluate, bench):
    app.add_typer(commands.app)


def main() -> None:
    # The matrices are small, and a pool of spinning threads would take cores from the calls.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # likewise torch's, while they wait
    try:
        app()
    except VerdictExit as ending:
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
        from server.telemetry.faults import explained

        if known := explained(error):
            return report_error(known)
    sys.excepthook(type(error), error, error.__traceback__)
