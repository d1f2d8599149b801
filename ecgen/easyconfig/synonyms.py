"""EasyBuild 5 has a second name for many parameters. ecgen knows each by its first, however a file spells it."""

from __future__ import annotations

from typing import Any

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


def first_name(parameter: str) -> str:
    return FIRST_NAMES.get(parameter, parameter)


def by_first_names(values: dict[str, Any]) -> dict[str, Any]:
    """If a file sets both names, EasyBuild keeps the one that sorts last."""
    if FIRST_NAMES.keys().isdisjoint(values):
        return values
    winners = {first_name(name): name for name in sorted(values, key=str)}
    return {first_name(name): value for name, value in values.items() if winners[first_name(name)] == name}
