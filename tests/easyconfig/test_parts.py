"""Extensions and components, each read as an easyconfig of its own."""

from pathlib import Path

import pytest

from ecgen.easyconfig.model import Easyconfig
from ecgen.errors import EcgenError

BUNDLE = Easyconfig.parse(
    Path("a.eb"),
    b"""name = 'Kit'
version = '1.0'
dependencies = [('R', '4.3.2')]
exts_default_options = {'source_tmpl': '%(name)s_%(version)s.tgz'}
exts_list = [
    'base',
    ('%(namelower)s', version, {'nosource': True}),
    ('lib', '2.1', {
        'patches': ['%(name)s-%(ver_maj)s_R-%(rshortver)s.patch'],
    }),
]
exts_list += [('lib', '3.0', {'sources': {'filename': 'v%(version)s.zip'}, 'checksums': {'v3.0.zip': 'ab'}})]
default_component_specs = {'sources': [SOURCELOWER_TAR_GZ]}
components = [('Tool', '4')]
""",
)


def test_each_part_has_its_own_name_version_and_sources():
    assert [(part.label, part.version, part.sources, part.line_of("name")) for part in BUNDLE.parts] == [
        ("extension base", "", [], 6),
        ("extension kit", "1.0", [], 7),
        ("extension lib", "2.1", ["lib_2.1.tgz"], 8),
        ("extension lib", "3.0", ["v3.0.zip"], 12),
        ("component Tool", "4", ["tool-4.tar.gz"], 14),
    ]


def test_options_are_those_of_the_entry_over_the_defaults():
    part = BUNDLE.part("lib/2.1")
    assert (part.address, list(part.own_options), part.whole_file) == (("exts_list", 2), ["patches"], BUNDLE)
    assert [patch.name for patch in part.patches] == ["lib-2_R-4.3.patch"]
    assert (part.line_of("patches", "lib-2_R-4.3.patch"), part.line_of("source_tmpl")) == (9, 4)
    assert BUNDLE.part("lib/3.0").checksums == [{"v3.0.zip": "ab"}]


@pytest.mark.parametrize(("name", "cause"), [("tool", "nearest: Tool"), ("lib", "lib/2.1 on line 8 and lib/3.0")])
def test_a_name_that_is_unknown_or_ambiguous(name, cause):
    with pytest.raises(EcgenError, match=cause):
        BUNDLE.part(name)


def test_the_templates_are_easybuilds():
    from easybuild.framework.easyconfig.templates import ALTERNATIVE_EASYCONFIG_TEMPLATES

    dependencies = [(name, "1.2.3") for name in ("CUDA", "Java", "Perl", "Python", "R")]
    text = f"name = 'A'\nversion = '4.5.6'\ntoolchain = SYSTEM\nbuilddependencies = {dependencies}"
    easyconfig = Easyconfig.parse(Path("a.eb"), text.encode())
    for new, old in ALTERNATIVE_EASYCONFIG_TEMPLATES.items():
        if old not in ("builddir", "installdir", "cuda_compute_capabilities"):
            assert easyconfig.resolve(f"%({new})s") == easyconfig.templates[old]
