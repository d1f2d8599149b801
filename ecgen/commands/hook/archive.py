"""The easyconfig that EasyBuild archives for a build which got fixes from `--apply`."""

from __future__ import annotations

from collections.abc import Sequence

from ecgen.decide.proposal import Proposal
from ecgen.easyconfig.model import PatchSpec
from ecgen.easyconfig.rewrite import rewrite
from ecgen.errors import EcgenError
from ecgen.redaction import redact
from ecgen.text import MAX_COLUMNS, wrap
from ecgen.workspace.revision import Revision


def edit_for_archive(
    as_written: Revision, fixes: Sequence[Proposal], patches: Sequence[tuple[PatchSpec, str]]
) -> tuple[bytes, str]:
    """Give the easyconfig with the fixes in it, and a comment for its end that names them.

    `patches` come with their checksums, and go last, as they did in the build.
    """
    draft, original = as_written.draft, as_written.draft.original
    remarks = [f"- {name_fix(proposal)}" for proposal in fixes]
    try:
        for proposal in fixes:
            if proposal.label.kind != "patch":
                proposal.fix.apply(as_written, proposal.change)
        for spec, checksum in patches:
            draft.add_patch(spec.name, checksum, len(draft.now.patches), spec.level)
        text = rewrite(original, draft.edits).text
    except EcgenError as error:
        text = original.text
        remarks.append(f"They are not written in above: {error.message}")
    remarks.insert(0, "This build got these fixes from `ecgen hook --apply`:")
    lines = [line for remark in remarks for line in wrap(redact(remark), MAX_COLUMNS - 2)]
    comment = "\n" + "".join(f"# {line}\n" for line in lines)
    return text, comment.encode("ascii", "backslashreplace").decode()  # eb reads it in the job's locale


def name_fix(proposal: Proposal) -> str:
    return f"{proposal.change} ({proposal.entry})" if proposal.entry else str(proposal.change)
