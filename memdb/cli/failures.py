"""How a command ends: a failure is one plain message on standard error and a status, never a traceback."""

import io
import os
import sys
from collections.abc import Callable

import click

from memdb.cli.output import note
from memdb.errors import MemdbError

# What a shell reports for a program that Ctrl-C ended.
_INTERRUPTED = 130


def exit_code(command: Callable[[], object]) -> int:
    try:
        status = command()
        sys.stdout.flush()
    except click.ClickException as error:
        message = io.StringIO()
        error.show(message)  # type: ignore[arg-type, unused-ignore]
        note(message.getvalue().rstrip())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        note("Aborted.")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemdbError as error:
        note(f"Error: {error}")
        return 1
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error.strerror or error}.")
        return 1
    return status if isinstance(status, int) else 0
