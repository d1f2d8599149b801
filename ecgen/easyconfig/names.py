"""The names of parameters, to tell a typing error by."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from ecgen.easyconfig.order import ORDERED

REQUIRED = ("name", "version", "homepage", "description", "toolchain")

# Beside those in `ORDERED`: all that EasyBuild itself takes, and those of its easyblocks for Python and CMake.
_UNORDERED = """
abs_path_compilers accept_eula allow_extra_failures allow_missing_failures allow_system_boost amdgcn_capabilities
banned_linked_shared_libs bin_lib_subdirs bitbucket_account block build_deps build_in_install_dir build_info_msg
build_opts build_shared_libs build_stats build_type buildstats check_ldshared check_readelf_rpath clean_up_old_build
clean_up_old_install cleanupoldbuild cleanupoldinstall click_autocomplete_bins configure_opts
configure_without_installdir cuda_sanity_ignore_files deprecated deps do_not_create_install_dir doc_paths doc_urls
docpaths dontcreateinstalldir download_dep_fail dummy_package easybuild_version env_mod_aliases env_mod_alt_soft_name
env_mod_category env_mod_depends_on env_mod_extra_paths env_mod_extra_vars env_mod_force_unload env_mod_load_msg
env_mod_load_no_conflict env_mod_lua_footer env_mod_tcl_footer env_mod_unload_msg examples extension_name
exts_class_map exts_classmap exts_default_class exts_default_opts exts_download_dep_fail exts_formatter generator group
hidden hidden_deps host_type include_modpath_extensions include_modulepath_exts install_libdir install_opts install_src
install_target install_target_subdir keep_previous_install keep_symlinks keeppreviousinstall key license_file
license_server license_server_port max_py_majver max_py_minver modaltsoftname moddependpaths module_depends_on
module_only module_search_path_headers moduleforceunload moduleloadnoconflict modulename modulepath_prepend_paths
modunloadmsg multi_deps_load_default nosource only_toolchain_env_mod onlytcmod os_deps pip_ignore_installed
pip_no_build_isolation pip_no_index pip_verbose post_install_cmds post_install_msgs postinstallmsgs pre_build_opts
pre_configure_opts pre_install_opts pre_test_opts prefix_opt recursive_env_mod_unload recursive_module_unload
req_py_majver req_py_minver required_linked_shared_libs run_test sanity_check_cmds sanity_check_pip_list
sanity_pip_check separate_build_dir site_contacts skip skip_fortran_mod_files_sanity_check skip_mod_files_sanity_check
skip_steps source_deps source_tmpl srcdir stop tar_config_opts test_opts testinstall toolchain_opts ulimit unpack_opts
unpack_sources unrecognized_configure_options unversioned_packages unwanted_env_vars upstream_contacts usage use_pip
use_pip_editable use_pip_extras use_pip_for_deps use_pip_requirement version_prefix version_suffix whatis zipped_egg
"""
KNOWN_PARAMETERS = frozenset([*ORDERED, *_UNORDERED.split()])


def likely_meant(name: str, own: Iterable[str]) -> str | None:
    """The parameter that an unknown name is close to. `own` are those that the file sets."""
    known = KNOWN_PARAMETERS.union(own)
    if name in known:
        return None
    return next(iter(get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.8)), None)
