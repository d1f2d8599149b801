"""Trials on the nodes of a Slurm cluster.

Each job is an `srun` of `serve`, which takes orders on its standard input until that closes. So no folder has to be
shared for the results, no accounting is needed, and no job goes on without ecgen.
"""

from __future__ import annotations

import base64
import os
import pickle
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Condition, Event, Thread
from typing import IO, Any, NamedTuple, cast

from ecgen import progress
from ecgen.commands.rerun.testbed import LocalTestbed, Order, Setup, Survey
from ecgen.errors import EcgenError, MachineError
from ecgen.redaction import MARK
from ecgen.text import one_line
from ecgen.trials.model import JobLost, Stopped, SuiteTrial, Trial

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from ecgen.commands.rerun.slurm import serve; serve()"
_ONE_TASK = ("--nodes=1", "--ntasks=1", "--input=all", "--output=all", "--error=all")
_PREFIX = b"ecgen-message:"  # a site's prolog may print lines too
_IDLE_SECONDS = 60  # after which a job gives its node back
_GRACE_SECONDS = 15  # for a job to clean up
_POLL_SECONDS = 0.1
_QUEUE_POLL_SECONDS = 30
_QUEUED = re.compile(r"job (\d+) queued")  # srun: job 12 queued and waiting for resources
_USED_UP = re.compile(r"TIME ?(?:LIMIT|OUT)|NODE.FAIL")  # CANCELLED AT 12:00:00 DUE TO TIME LIMIT
_PREEMPTED = re.compile(r"DUE TO PREEMPTION|\(PREEMPTED\)")
# -A project, --account=project or --mail-user 'a b'
_PRIVATE_OPTION = re.compile(r"""(?<!\S)(-A\s*|--(?:acco\w*|mail-user|wckey)[=\s]+)(?:'[^']*'|"[^"]*"|\S+)""")
# Inside a job, srun would take that job's nodes and sizes from the other variables.
_NOT_OF_A_JOB = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_ACCOUNT", "SLURM_QOS")


class _Request(NamedTuple):
    method: str  # of the testbed on the node
    order: Order
    answer: Future[Any]


class SlurmTestbed:
    """The testbed on one kind of node. It submits jobs while trials wait, and each takes one trial at a time."""

    def __init__(self, options: str, setup: Setup, most_jobs: int) -> None:
        public_options = _PRIVATE_OPTION.sub(rf"\1{MARK}", options)  # reports and proofs go to other sites
        self.slurm: str | None = public_options
        self._name = f"--slurm {shlex.quote(public_options)}"
        self._words = _split_options(options, self._name)
        self._setup = _with_absolute_paths(setup)
        self._display = progress.display.get()
        self._stopped = Event()
        self._changed = Condition()  # guards the rest
        self._most_jobs = most_jobs
        self._jobs: dict[Thread, bool] = {}  # whether each is busy with a trial
        self._requests: deque[_Request] = deque()
        self._survey: Future[Survey] = Future()
        self._last_loss = ""

    def open(self) -> Survey:
        with self._changed:
            self._submit_job()
        return self._survey.result()

    def run_case(self, order: Order) -> Trial:
        return cast(Trial, self._ask("run_case", order))

    def run_suite(self, order: Order) -> SuiteTrial:
        return cast(SuiteTrial, self._ask("run_suite", order))

    def stop(self) -> None:
        with self._changed:
            self._stopped.set()
            self._dispatch()

    def close(self) -> None:
        self.stop()
        for thread in list(self._jobs):
            thread.join()

    def _ask(self, method: str, order: Order) -> object:
        request = _Request(method, order, Future())
        with self._changed:
            self._requests.append(request)
            self._dispatch()
        return request.answer.result()

    def _dispatch(self) -> None:
        """Find a job for each request, or fail those for which there will be none."""
        if self._stopped.is_set() or not self._most_jobs:
            while self._requests:
                error = Stopped() if self._stopped.is_set() else JobLost(self._last_loss)
                self._requests.pop().answer.set_exception(error)
        while len(self._jobs) < min(self._most_jobs, len(self._requests) + sum(self._jobs.values())):
            self._submit_job()
        self._changed.notify_all()

    def _submit_job(self) -> None:
        thread = Thread(target=lambda: self._run_job(thread))
        self._jobs[thread] = False
        thread.start()

    def _run_job(self, thread: Thread) -> None:
        job = _Job(self._name, self._stopped, self._display)
        try:
            job.start(self._words)
            self._admit(job.open(self._setup))
            while request := self._take_request(thread):
                self._serve_request(job, request)
        except Exception as error:
            self._note_loss(job, error)
        finally:
            job.close()
            with self._changed:
                del self._jobs[thread]
                self._dispatch()

    def _admit(self, survey: Survey) -> None:
        """Take the first job's node as the kind, and refuse one that is unlike it."""
        with self._changed:
            if not self._survey.done():
                self._survey.set_result(survey)
        first = self._survey.result().host
        if survey.host._replace(name=first.name) != first:
            cause = f"{survey.host.name} has another CPU or other GPUs than {first.name}, and is not used"
            raise EcgenError(f"{self._name}: {cause}")

    def _take_request(self, thread: Thread) -> _Request | None:
        with self._changed:
            self._jobs[thread] = False
            self._changed.wait_for(lambda: self._requests or self._stopped.is_set(), _IDLE_SECONDS)
            self._jobs[thread] = bool(self._requests)
            return self._requests.popleft() if self._requests else None

    def _serve_request(self, job: _Job, request: _Request) -> None:
        try:
            request.answer.set_result(job.ask(request.method, request.order))
        except JobLost as loss:
            # A trial that has used up a job by itself would do so with the next one too.
            if _PREEMPTED.search(loss.reason) or (job.trials > 1 and _USED_UP.search(loss.reason)):
                with self._changed:
                    self._requests.appendleft(request)
            else:
                request.answer.set_exception(loss)
            raise
        except Exception as error:
            request.answer.set_exception(error)

    def _note_loss(self, job: _Job, error: Exception) -> None:
        """Let another job take the place of one whose time had come, but not of one that was refused or cancelled."""
        reason = error.reason if isinstance(error, JobLost) else str(error)
        is_replaced = _PREEMPTED.search(reason) or (job.trials and _USED_UP.search(reason))
        with self._changed:
            if not (is_replaced or self._survey.done()):
                self._survey.set_exception(EcgenError(reason) if isinstance(error, JobLost) else error)
            elif not self._stopped.is_set():
                self._display.tell(reason)
            if not is_replaced:
                self._most_jobs = max(0, min(self._most_jobs, len(self._jobs)) - 1)
                self._last_loss = reason
            elif not self._survey.done():
                self._submit_job()


class _Job:
    """One `srun`, from the queue to its end."""

    def __init__(self, name: str, stopped: Event, display: progress.Progress) -> None:
        self._name, self._stopped, self._display = name, stopped, display
        self._srun: subprocess.Popen[bytes] | None = None
        self._messages: SimpleQueue[Any] = SimpleQueue()
        self._complaints = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._id = self._node = ""
        self.trials = 0  # that it has begun

    def start(self, options: list[str]) -> None:
        """Submit the job, and wait until it runs."""
        search_path = map(os.path.abspath, sys.path)
        self._srun = subprocess.Popen(
            ["srun", "--job-name=ecgen", *options, *_ONE_TASK, sys.executable, "-c", _SERVE, *search_path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            env=_variables_for_srun(),
            start_new_session=True,  # Ctrl-C would make it kill a trial in mid-air
        )
        Thread(target=_read_messages, args=[self._srun.stdout, self._messages], daemon=True).start()
        next_look, waits_for = time.monotonic() + 1, ""
        while not self._stopped.is_set():
            with suppress(Empty):
                self._id, self._node = self._receive(_POLL_SECONDS)
                self._display.tell(f"{self._name}: job {self._id} runs on {self._node}")
                return
            if time.monotonic() > next_look and self._find_id():
                state, reason = self._look_in_queue()
                if state == "PENDING" and reason != waits_for:
                    self._display.tell(f"{self._name}: job {self._id} waits ({reason})")
                next_look, waits_for = time.monotonic() + _QUEUE_POLL_SECONDS, reason
        raise Stopped

    def open(self, setup: Setup) -> Survey:
        try:
            return cast(Survey, self._exchange(setup))
        except (EcgenError, MachineError) as error:
            raise EcgenError(f"{self._name}, on {self._node}: {error}") from error

    def ask(self, method: str, order: Order) -> object:
        self.trials += 1
        try:
            return self._exchange((method, order))
        except MachineError as error:
            raise MachineError(f"on {self._node}: {error}") from error

    def close(self) -> None:
        self._end()
        self._complaints.close()

    def _exchange(self, message: object) -> object:
        assert self._srun and self._srun.stdin
        with suppress(OSError, ValueError):  # the job has ended, which the answer shows
            _write_message(self._srun.stdin, message)
        while True:
            if self._stopped.is_set():
                self._end()
            with suppress(Empty):
                return self._receive(_POLL_SECONDS)

    def _receive(self, timeout: float) -> Any:
        message = self._messages.get(timeout=timeout)
        if message is None or isinstance(message, Stopped):
            self._messages.put(None)
            raise (message or Stopped()) if self._stopped.is_set() else JobLost(self._explain_end(), message)
        if isinstance(message, Exception):
            raise message
        return message

    def _end(self) -> str:
        """End the job, wait a little until it has left the queue, and return its last state."""
        if self._srun is None:
            return ""
        assert self._srun.stdin
        with suppress(OSError):
            self._srun.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._srun.wait(_GRACE_SECONDS if self._node or not self._stopped.is_set() else 0)
        self._srun.terminate()
        self._srun.wait()
        state, deadline = "", time.monotonic() + _GRACE_SECONDS / 3
        while self._find_id() and time.monotonic() < deadline:
            state = self._look_in_queue()[0]
            if state not in ("PENDING", "RUNNING", "COMPLETING"):
                break
            if state != "COMPLETING":
                _run_slurm("scancel", self._id)
            time.sleep(3 * _POLL_SECONDS)
        return state

    def _explain_end(self) -> str:
        state = self._end()
        lines = [line.rpartition("error: ")[2].strip("* ") for line in self._read_complaints().splitlines()]
        telling = [line for line in lines if not re.search(r"queued and|been allocated|Waiting up to|--help", line)]
        words = one_line("; ".join(dict.fromkeys(telling[-3:]))) or "srun gave no reason"
        if not self._node and (sys.executable in words or "ModuleNotFoundError" in words):
            return f"{self._name}: ecgen's own Python is out of the node's reach, or cannot run there: {words}"
        if not self._id:
            return f"{self._name}: Slurm refused the job: {words}"
        return f"{self._name}: job {self._id} ended early{f' ({state})' if state else ''}: {words}"

    def _find_id(self) -> str:
        if not self._id and (queued := _QUEUED.search(self._read_complaints())):
            self._id = queued[1]
        return self._id

    def _read_complaints(self) -> str:
        self._complaints.seek(0)
        return self._complaints.read().decode(errors="replace")

    def _look_in_queue(self) -> tuple[str, str]:
        """Return the job's state and Slurm's reason. The queue keeps a job for some minutes after its end."""
        answer = _run_slurm("squeue", "--noheader", "--states=all", "--format=%T %r", f"--jobs={self._id}")
        state, _, reason = answer.strip().partition(" ")
        return state, reason


def _split_options(options: str, name: str) -> list[str]:
    try:
        words = shlex.split(options)
    except ValueError as error:
        raise EcgenError(f"{name}: {error}") from None
    if words and not words[0].startswith("-"):
        raise EcgenError(f"{name}: give options of sbatch, such as --slurm '--partition=gpu --gpus=1'")
    if not shutil.which("srun"):
        raise EcgenError("--slurm needs Slurm, and srun is not on the PATH; without it the trials run on this machine")
    return words


def _with_absolute_paths(setup: Setup) -> Setup:
    """A node may lack the working folder. A bare name of a Python is looked up there."""
    python = setup.python.absolute() if setup.python and os.sep in str(setup.python) else setup.python
    shell, packages = setup.shell and setup.shell.absolute(), [folder.absolute() for folder in setup.packages]
    return setup._replace(source=setup.source.absolute(), python=python, shell=shell, packages=packages)


def _variables_for_srun() -> dict[str, str]:
    if "SLURM_JOB_ID" not in os.environ:
        return dict(os.environ)
    return {name: value for name, value in os.environ.items() if name in _NOT_OF_A_JOB or not name.startswith("SLURM")}


def _run_slurm(*words: str) -> str:
    """Return what a command of Slurm's prints, or nothing if it does not answer."""
    try:
        return subprocess.run(words, capture_output=True, text=True, timeout=30, start_new_session=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _write_message(stream: IO[bytes], message: object) -> None:
    """Write short lines, since srun breaks long ones to label them, and then an empty one."""
    lines = [*base64.encodebytes(pickle.dumps(message)).splitlines(), b""]
    stream.write(b"".join(_PREFIX + line + b"\n" for line in lines))
    stream.flush()


def _read_messages(stream: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """Queue each whole message, and then None."""
    pieces: list[bytes] = []
    try:
        for line in stream:
            if piece := line.partition(_PREFIX)[2].strip():
                pieces.append(piece)
            elif _PREFIX in line and line.endswith(b"\n"):
                messages.put(pickle.loads(base64.b64decode(b"".join(pieces))))
                pieces.clear()
    except (ValueError, EOFError, pickle.UnpicklingError):
        messages.put(EcgenError("srun has garbled what the job wrote, as --label does together with --unbuffered"))
    finally:
        messages.put(None)


def serve() -> None:
    """Be a job: say where it runs, open the testbed, and answer each order."""
    messages: SimpleQueue[Any] = SimpleQueue()
    stopped = Event()

    def stop(*_: object) -> None:
        stopped.set()
        messages.put(None)

    def listen() -> None:
        # Python cannot exit while a thread reads from sys.stdin itself.
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            _read_messages(stream, messages)
        stop()

    signal.signal(signal.SIGTERM, stop)
    Thread(target=listen, daemon=True).start()
    _write_message(sys.stdout.buffer, (os.environ.get("SLURM_JOB_ID", ""), platform.node()))
    if setup := messages.get():
        with closing(LocalTestbed(setup, stopped)) as testbed:
            _answer(partial(_open_on_node, testbed, setup), stopped)
            while request := messages.get():
                method, order = request
                _answer(partial(getattr(testbed, method), order), stopped)


def _open_on_node(testbed: LocalTestbed, setup: Setup) -> Survey:
    for path in (setup.source, setup.python, setup.shell, *setup.packages):
        if path and path.is_absolute() and not os.path.exists(path):
            raise EcgenError("is out of this node's reach; it has to lie on a shared file system", path)
    return testbed.open()


def _answer(work: Callable[[], object], stopped: Event) -> None:
    """Send back what the work returns or raises. Slurm signals the tests too, so no result counts after its notice."""
    try:
        result = work()
        answer = Stopped() if stopped.is_set() else result
    except (EcgenError, MachineError, Stopped) as error:
        answer = error
    except OSError as error:
        answer = MachineError(str(error))
    _write_message(sys.stdout.buffer, answer)
