"""Runs the `mien` command in a fork of a process that has imported the large libraries already.

That saves one to four seconds a command. mien's own modules are imported anew each time.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# None of them starts a thread or reads mien's variables on import. onnxruntime starts a thread.
LIBRARIES = """
    aiortc alembic.command av cv2 fastapi httpx numpy pydantic_settings pytest sqlalchemy.orm
    torch torch._dynamo
""".split()  # noqa: SIM905


def run(command, environment, folder):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*LIBRARIES, __name__])
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = context.Process(target=_main, args=(command, environment, folder, outputs))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, process.exitcode, *map(Path.read_text, outputs))


def _main(command, environment, folder, outputs):
    for number, path in enumerate(outputs, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), number)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = command
    from cli import main

    main()
