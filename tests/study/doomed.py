"""The real command in a child process, which starts in a moment and can be told when to die."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading

from repro.cli import training  # noqa: F401 (loaded once, by the fork server)
from repro.cli.main import main
from repro.study import assignment, cohorts
from repro.train import pace, trainer

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload([__name__])


def start(arguments, *, after_seconds=None, in_write=None, **environment):
    process = _server.Process(
        target=_command, args=(list(map(str, arguments)), after_seconds, in_write, environment)
    )
    process.start()
    return process


def exit_code(arguments, **options):
    process = start(arguments, **options)
    process.join()
    return process.exitcode


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _command(arguments, after_seconds, in_write, environment):
    os.environ.update(environment)
    trainer.SAVE_SECONDS = pace.STRETCH_SECONDS = 0.005
    cohorts.MAX_COHORT["cpu"] = 2
    execute, fsync, writes = assignment.execute, os.fsync, itertools.count()

    def execute_until_the_moment(*plan):
        threading.Timer(after_seconds, _die).start()
        execute(*plan)

    def cut_short(descriptor):
        if next(writes) == in_write:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            _die()
        fsync(descriptor)

    os.fsync = cut_short
    if after_seconds is not None:
        assignment.execute = execute_until_the_moment
    sys.argv = ["repro", *arguments, "--device", "cpu"]
    main()
