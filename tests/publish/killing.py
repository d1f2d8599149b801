"""Runs a function in a process of its own, which is sent a signal at a chosen step."""

import os
import signal
import sys
import traceback
import warnings

_CHANGING = {"add", "checkout", "commit", "config", "init", "reset", "symbolic-ref", "update-index", "update-ref"}


def _step(event, arguments):
    """The name of a step that leaves a trace, or None."""
    if event == "subprocess.Popen" and arguments[1][1] in _CHANGING:
        return arguments[1][1]
    if event == "open" and ".ecgen-" in str(arguments[0]):
        return event
    if event == "os.rename" or (event == "os.remove" and os.path.exists(arguments[0])):
        return event
    return None


def signalled_at(step, function, number=signal.SIGKILL, only=None):
    """The exit code, if the signal comes just before that step. With `only`, no other steps count."""

    def count(event, arguments):
        nonlocal step
        if (name := _step(event, arguments)) and only in (None, name):
            step -= 1
            if step == 0:
                os.kill(os.getpid(), number)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside the threads of pytest-xdist
        child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(count)
        status = function()
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        os._exit(status)
