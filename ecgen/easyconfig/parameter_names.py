"""What EasyBuild's parameters are called, the order in which they stand, and the types that they take."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

# EasyBuild 5 gave these parameters a second name. Each pair is SECOND=FIRST.
_PAIRS = """
build_deps=builddependencies build_in_install_dir=buildininstalldir build_opts=buildopts build_stats=buildstats
clean_up_old_build=cleanupoldbuild clean_up_old_install=cleanupoldinstall configure_opts=configopts deps=dependencies
do_not_create_install_dir=dontcreateinstalldir doc_paths=docpaths doc_urls=docurls env_mod_aliases=modaliases
env_mod_alt_soft_name=modaltsoftname env_mod_category=moduleclass env_mod_depends_on=module_depends_on
env_mod_extra_paths=modextrapaths env_mod_extra_vars=modextravars env_mod_force_unload=moduleforceunload
env_mod_load_msg=modloadmsg env_mod_load_no_conflict=moduleloadnoconflict env_mod_lua_footer=modluafooter
env_mod_tcl_footer=modtclfooter env_mod_unload_msg=modunloadmsg exts_class_map=exts_classmap
exts_default_class=exts_defaultclass exts_default_opts=exts_default_options hidden_deps=hiddendependencies
include_modulepath_exts=include_modpath_extensions install_opts=installopts keep_previous_install=keeppreviousinstall
keep_symlinks=keepsymlinks max_parallel=maxparallel modulepath_prepend_paths=moddependpaths
only_toolchain_env_mod=onlytcmod os_deps=osdependencies post_install_cmds=postinstallcmds
post_install_msgs=postinstallmsgs post_install_patches=postinstallpatches pre_build_opts=prebuildopts
pre_configure_opts=preconfigopts pre_install_opts=preinstallopts pre_test_opts=pretestopts
recursive_env_mod_unload=recursive_module_unload run_test=runtest sanity_check_cmds=sanity_check_commands
skip_fortran_mod_files_sanity_check=skip_mod_files_sanity_check skip_steps=skipsteps test_opts=testopts
toolchain_opts=toolchainopts unpack_opts=unpack_options version_prefix=versionprefix version_suffix=versionsuffix
"""
FIRST_NAMES = dict(pair.split("=") for pair in _PAIRS.split())
SECOND_NAMES = {first: second for second, first in FIRST_NAMES.items()}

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
_RANKS = {parameter: rank for rank, parameter in enumerate(_GROUP_OF)}

REQUIRED = ("name", "version", "homepage", "description", "toolchain")

_NONE = type(None)
# All that EasyBuild itself takes, and those of its easyblocks for Python, CMake and PyTorch.
_NAMES_BY_TYPES: dict[tuple[type, ...], str] = {
    (bool,): """
        abs_path_compilers accept_eula allow_extra_failures allow_missing_failures allow_system_boost build_shared_libs
        buildininstalldir check_ldshared check_readelf_rpath cleanupoldbuild cleanupoldinstall
        configure_without_installdir dontcreateinstalldir download_dep_fail dummy_package enhance_sanity_check
        exts_download_dep_fail hidden include_modpath_extensions keeppreviousinstall keepsymlinks module_only
        moduleforceunload moduleloadnoconflict multi_deps_load_default nosource onlytcmod pip_ignore_installed
        pip_no_build_isolation pip_no_index pip_verbose sanity_check_pip_list sanity_pip_check skip
        skip_mod_files_sanity_check tar_config_opts testinstall unpack_sources use_pip use_pip_editable
        use_pip_for_deps use_pip_requirement zipped_egg
    """,
    (bool, _NONE): "module_depends_on recursive_module_unload",
    (int,): "max_failed_tests max_py_majver max_py_minver req_py_majver req_py_minver",
    (int, bool, _NONE): "maxparallel parallel",
    (str,): """
        bitbucket_account description download_instructions github_account homepage modluafooter modtclfooter
        moduleclass name unpack_options version versionprefix versionsuffix
    """,
    (str, _NONE): """
        build_info_msg build_type buildcmd citing easyblock easybuild_version examples extension_name generator
        host_type install_libdir install_src install_target install_target_subdir key license_file license_server
        modaltsoftname module_search_path_headers prefix_opt source_tmpl srcdir start_dir stop
        unrecognized_configure_options usage use_pip_extras
    """,
    (str, bool, _NONE): "deprecated modulename runtest separate_build_dir",
    # A list makes EasyBuild build once for each item.
    (str, list): "buildopts configopts installopts prebuildopts preconfigopts preinstallopts pretestopts testopts",
    (str, list, _NONE): "docpaths docurls exts_defaultclass group moddependpaths site_contacts upstream_contacts",
    (str, dict): "modloadmsg modunloadmsg",
    (list,): """
        allow_system_deps amdgcn_capabilities banned_linked_shared_libs bin_lib_subdirs builddependencies checksums
        click_autocomplete_bins components crates cuda_compute_capabilities cuda_sanity_ignore_files custom_opts
        data_sources dependencies exts_list files_to_copy hiddendependencies osdependencies patches postinstallcmds
        postinstallmsgs postinstallpatches required_linked_shared_libs sanity_check_commands skipsteps source_deps
        source_urls sources tests unversioned_packages unwanted_env_vars
    """,
    (list, _NONE): "buildstats exts_filter fix_bash_shebang_for fix_perl_shebang_for fix_python_shebang_for whatis",
    (dict,): """
        default_component_specs excluded_tests exts_classmap exts_default_options modaliases modextrapaths
        modextravars multi_deps options sanity_check_paths toolchain
    """,
    (dict, _NONE): "toolchainopts",
}
TYPES = {name: types for types, names in _NAMES_BY_TYPES.items() for name in names.split()}
_OF_ANY_TYPE = ("block", "exts_formatter", "license_server_port", "ulimit")
KNOWN_PARAMETERS = frozenset([*_GROUP_OF, *FIRST_NAMES, *SECOND_NAMES, *TYPES, *_OF_ANY_TYPE]) - {_OTHERS}


def first_name(parameter: str) -> str:
    return FIRST_NAMES.get(parameter, parameter)


def by_first_names(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values under their first names. Of two names, EasyBuild keeps the one that sorts last."""
    if FIRST_NAMES.keys().isdisjoint(values):
        return values
    winners = {first_name(name): name for name in sorted(values, key=str)}
    return {first_name(name): value for name, value in values.items() if winners[first_name(name)] == name}


def rank(parameter: str) -> int:
    """Return the place of a parameter in the usual order of an easyconfig."""
    return _RANKS.get(parameter, _RANKS[_OTHERS])


def stand_together(one: str, other: str) -> bool:
    return one in _GROUP_OF and _GROUP_OF[one] == _GROUP_OF.get(other)


def is_helper(name: str) -> bool:
    """Whether a name is a variable of the file's own, which EasyBuild does not read."""
    return name.startswith(("local_", "_")) or len(name) == 1


def find_similar_parameter(name: str, own: Iterable[str]) -> str | None:
    """Return the parameter that an unknown name is close to. `own` are those that the file sets."""
    known = KNOWN_PARAMETERS.union(own)
    if name in known:
        return None
    return next(iter(get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.8)), None)
