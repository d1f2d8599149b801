"""Lists the commands in `--help` by the job that they serve."""

from __future__ import annotations

import click

JOBS = {
    "My build failed": ("triage", "rerun"),
    "Fix an easyconfig": ("update", "add", "remove", "check"),
    "Move to a new version": ("bump",),
    "Mend a patch": ("patch",),
    "Run it at a site": ("hook", "kb"),
}


class ByJob(click.Group):
    """A group whose help has a heading for each job."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(name) for names in JOBS.values() for name in names)
        for job, names in JOBS.items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(limit=100)) for name in names]
            with formatter.section(job):
                formatter.write_dl(rows)
