"""Processes that a signal ended."""

from ecgen.logs.errors.message import Message, Weight
from ecgen.results import CauseKind

MESSAGES = (
    Message(
        "killed",
        CauseKind.MACHINE,
        (
            "SIGKILL",
            "signal 9",
            "^Killed$",
            ": line ... Killed",
            "exit code -9",
            "exit code 137",
            "exit code but got -9",
            "Error 137",
            "by signal: Killed",
        ),
        "The process was killed, most likely for lack of memory",
        "Give the job more memory, or lower `--parallel`. `dmesg -T` or `sacct -j JOB` shows whether the OOM killer "
        "ended it",
        weight=Weight.HINT,
    ),
    Message(
        "illegal-instruction",
        CauseKind.SETTING,
        ("Illegal instruction", "SIGILL", "exit code -4", "exit code 132"),
        "The code uses an instruction that this CPU lacks, so something was built for another CPU",
        "Build it and its dependencies on the kind of node that runs them, or rebuild them with a matching `--optarch`",
        weight=Weight.HINT,
    ),
    Message(
        "bus-error",
        CauseKind.MACHINE,
        ("Bus error", "SIGBUS"),
        "A mapped file could not be read or grown, most often because /dev/shm or the disk is full",
        "Make room in /dev/shm and the temporary folder, or give the job more memory",
        weight=Weight.HINT,
    ),
    Message(
        "crash",
        CauseKind.UNKNOWN,
        (
            "Segmentation fault",
            "SIGSEGV",
            "exit code -11",
            "exit code but got -11",
            "exit code 139",
            "double free or corruption",
            "free(): invalid",
            "corrupted size vs",
            "stack smashing detected",
            "SIGFPE",
            "Floating point exception",
            "SIGTRAP",
        ),
        "The process crashed",
        "Rerun it alone with `python -X faulthandler` or under gdb, to see which library crashes. Rule out a small "
        "stack (`ulimit -s`) and a dependency built for another CPU, then look for an upstream patch",
        weight=Weight.HINT,
    ),
    Message(
        "aborted",
        CauseKind.UNKNOWN,
        (
            "SIGABRT",
            "SIGIOT",
            "Fatal Python error: Aborted",
            "Aborted (core dumped)",
            "exit code but got -6",
            "terminate called",
        ),
        "The process aborted itself",
        "Its reason is in the lines just before the abort, often after what(). Rerun it alone if the log lacks them",
        weight=Weight.ECHO,
    ),
    Message(
        "interrupted",
        CauseKind.UNKNOWN,
        ("SIGTERM", "SIGINT", "SIGHUP", "KeyboardInterrupt", "signal received ... cleaning up locks"),
        "The process was stopped from outside: by a time limit, a user or a closed terminal",
        "Check the job's time limit, and whether a test hung. Run long builds as a batch job or under tmux",
        weight=Weight.ECHO,
    ),
)
