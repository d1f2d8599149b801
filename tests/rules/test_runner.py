"""The rules run for each architecture, and for each extension and component."""

import pytest

from tests.helpers import patch, sha
from tests.rules.samples import SUM, codes, findings, kit


def test_a_fault_of_one_architecture_names_it(ecgen):
    body = f"sources = ['a.tgz']\nchecksums = ['{SUM}']\nif ARCH == 'aarch64':\n"
    path = kit(f"{body}    patches = ['arm.patch']\n    checksums += ['{SUM}']")
    ((code, _, message),) = findings(ecgen, path)
    assert code == "patch-missing"
    assert message.endswith("(on aarch64)")


def test_a_fault_of_all_architectures_is_said_once_and_mended(ecgen):
    patch()
    sources = {"a-x86_64.tgz": SUM, "a-aarch64.tgz": SUM}
    path = kit(f"sources = ['a-%s.tgz' % ARCH]\npatches = ['fix.patch']\nchecksums = [{sources}, '{SUM}']")
    assert findings(ecgen, path) == [
        ("checksum-wrong", "error", f"the checksum of fix.patch is wrong: the file has {sha('fix.patch')}")
    ]
    assert codes(ecgen, path, "--fix") == []


def test_what_would_spoil_another_architecture_is_not_mended(ecgen):
    right = sha(patch("x86_64.patch"))
    patch("aarch64.patch", new="a = 3")
    names = "{'x86_64': 'x86_64.patch', 'aarch64': 'aarch64.patch'}"
    path = kit(f"sources = ['a.tgz']\npatches = [{names}[ARCH]]\nchecksums = ['{SUM}', '{right}']")
    assert codes(ecgen, path, "--fix") == ["error checksum-wrong"]
    assert right in path.read_text()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("'a-%(arch)s.tgz'", []),
        ("'b-%(arch)s.tgz'", ["error checksum-name"]),
        ("'a-%s.tgz' % {'x86_64': 'x86_64', 'aarch64': 'arm'}[ARCH]", ["error checksum-name"]),
    ],
)
def test_a_binary_need_not_exist_for_every_architecture(ecgen, source, expected):
    assert codes(ecgen, kit(f"sources = [{source}]\nchecksums = [{{'a-x86_64.tgz': '{SUM}'}}]")) == expected


def test_a_part_that_cannot_be_read_spoils_no_other(ecgen):
    entries = "('a', '1', {'patches': [HOME]}),\n('b', '1', {'checksums': 'ab'}),\n('c', '1', 'x'),\n('d', '1'),\n'e'"
    found = findings(ecgen, kit(f"exts_list = [\n{entries}]", "Bundle"))
    assert sorted(message.split(":")[0] for _, _, message in found) == [
        "an extension or component cannot be read",
        "extension a is not checked",
        "extension b cannot be read",
        "extension d",
    ]


def test_checksums_among_the_defaults_are_not_mended(ecgen):
    defaults = {"source_tmpl": "all.tgz", "checksums": [SUM, SUM]}
    path = kit(f"exts_default_options = {defaults}\nexts_list = [('a', '1', {{'patches': ['{patch()}']}})]", "Bundle")
    assert codes(ecgen, path, "--fix") == ["error checksum-wrong"]
