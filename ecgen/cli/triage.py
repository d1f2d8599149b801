"""`ecgen triage`."""

from __future__ import annotations

from typing import Any

import click

from ecgen.cli.options import FILE_NAME, common, context_from
from ecgen.errors import EcgenError


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=FILE_NAME)
@click.option(
    "--easyconfig", metavar="EC", type=FILE_NAME, help="The file that was built, to tell what it already fixes."
)
@click.option("--markdown", is_flag=True, help="Print it ready to paste in the pull request.")
@click.option("--verbose", is_flag=True, help="List every case of a suite, however many fail.")
@common
def triage(logs: tuple[str, ...], **options: Any) -> None:
    """Say what failed in a build, whether it is known, and what to change.

    LOG is a log, also compressed; pasted output; a test report or a whole thread; XML reports; a folder of these;
    or - for standard input.

    \b
    Examples:
      ecgen triage easybuild-PyTorch-2.6.0.log.gz --easyconfig PyTorch-2.6.0-foss-2024a.eb
      gh pr view 19066 --comments | ecgen triage - --markdown
    """
    from ecgen.cli import diagnoses
    from ecgen.diagnosis.causes import explain
    from ecgen.diagnosis.verdicts import Doctor
    from ecgen.easyconfig.model import Easyconfig
    from ecgen.logs.reading import read_runs

    if options["as_json"] and options["markdown"]:
        raise EcgenError("--json and --markdown cannot go together")
    context, inventory = context_from(options), None
    if options["easyconfig"]:
        paths = context.locator.easyconfigs((options["easyconfig"],), "PyTorch")
        easyconfig = Easyconfig.read(paths[0].resolve())
        if len(paths) > 1 or easyconfig.name != "PyTorch":
            raise EcgenError("--easyconfig takes one easyconfig of PyTorch", options["easyconfig"])
        inventory = context.inventory(easyconfig, context.finder(easyconfig), [easyconfig.path])
    runs = read_runs(logs)
    doctor = Doctor(runs, context.knowledge, inventory)
    builds = []
    for run in runs:
        notes = explain(run, doctor.target_of(run), context.knowledge)
        if inventory and doctor.is_about_easyconfig(run):
            if run.target.version not in (None, inventory.easyconfig.version):
                notes.append(
                    f"The log is of PyTorch {run.target.version}, but the easyconfig of {inventory.easyconfig.version}"
                )
            run = run._replace(easyconfig=run.easyconfig or inventory.easyconfig.path.name)
        builds.append(diagnoses.Build(run, doctor.diagnose(run), notes))
    if options["as_json"]:
        diagnoses.as_json(builds)
    elif options["markdown"]:
        diagnoses.as_markdown(builds, options["verbose"])
    else:
        diagnoses.as_text(builds, options["verbose"], logs, options["easyconfig"])
