"""The order in which upstream writes parameters."""

from __future__ import annotations

_OTHERS = "*"  # those of one easyblock

# EasyBuild's GROUPED_PARAMS and LAST_PARAMS, with the rest where most of its easyconfigs have them.
# Those of one group stand together, with no blank line between them.
_GROUPS = (
    "easyblock",
    "name version versionprefix versionsuffix",
    "homepage description",
    "docurls software_license software_license_urls citing",
    "toolchain toolchainopts",
    "github_account source_urls sources data_sources download_instructions patches checksums",
    "unpack_options",
    "allow_system_deps",
    "builddependencies",
    "dependencies",
    "hiddendependencies multi_deps",
    "crates",
    "start_dir",
    "osdependencies",
    "cuda_compute_capabilities",
    _OTHERS,
    "default_easyblock default_component_specs",
    "components",
    "buildininstalldir",
    "custom_opts",
    "preconfigopts configure_cmd_prefix configure_cmd configopts",
    "skipsteps",
    "prebuildopts buildcmd build_cmd build_cmd_targets buildopts",
    "parallel maxparallel max_parallel",
    "excluded_tests",
    "pretestopts test_cmd runtest testopts",
    "max_failed_tests",
    "preinstallopts install_cmd installopts",
    "exts_defaultclass exts_default_options exts_filter",
    "exts_list",
    "files_to_copy",
    "keepsymlinks",
    "postinstallpatches post_install_patches postinstallcmds",
    "fix_bash_shebang_for fix_perl_shebang_for fix_python_shebang_for",
    "options",
    "enhance_sanity_check sanity_check_paths",
    "sanity_check_commands",
    "modextrapaths",
    "modextravars",
    "tests",
    "modaliases modluafooter modtclfooter modloadmsg",
    "moduleclass",
)
_GROUP_OF = {parameter: group for group in _GROUPS for parameter in group.split()}
ORDERED = [parameter for parameter in _GROUP_OF if parameter != _OTHERS]
_RANKS = {parameter: rank for rank, parameter in enumerate(_GROUP_OF)}


def rank(parameter: str) -> int:
    return _RANKS.get(parameter, _RANKS[_OTHERS])


def stand_together(one: str, other: str) -> bool:
    return one in _GROUP_OF and _GROUP_OF[one] == _GROUP_OF.get(other)


def is_helper(name: str) -> bool:
    """Whether it is a variable of the file's own, which EasyBuild does not read."""
    return name.startswith(("local_", "_")) or len(name) == 1
