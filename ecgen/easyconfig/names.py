"""The names of parameters, to tell a typing error by."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from ecgen.easyconfig.order import ORDERED
from ecgen.easyconfig.synonyms import FIRST_NAMES, SECOND_NAMES

REQUIRED = ("name", "version", "homepage", "description", "toolchain")

# The rest of all that EasyBuild itself takes, and those of its easyblocks for Python and CMake.
_UNORDERED = """
abs_path_compilers accept_eula allow_extra_failures allow_missing_failures allow_system_boost amdgcn_capabilities
banned_linked_shared_libs bin_lib_subdirs bitbucket_account block build_info_msg build_shared_libs build_type
check_ldshared check_readelf_rpath click_autocomplete_bins configure_without_installdir cuda_sanity_ignore_files
deprecated download_dep_fail dummy_package easybuild_version examples extension_name exts_download_dep_fail
exts_formatter generator group hidden host_type install_libdir install_src install_target install_target_subdir key
license_file license_server license_server_port max_py_majver max_py_minver module_only module_search_path_headers
modulename multi_deps_load_default nosource pip_ignore_installed pip_no_build_isolation pip_no_index pip_verbose
prefix_opt req_py_majver req_py_minver required_linked_shared_libs sanity_check_pip_list sanity_pip_check
separate_build_dir site_contacts skip source_deps source_tmpl srcdir stop tar_config_opts testinstall ulimit
unpack_sources unrecognized_configure_options unversioned_packages unwanted_env_vars upstream_contacts usage use_pip
use_pip_editable use_pip_extras use_pip_for_deps use_pip_requirement whatis zipped_egg
"""
KNOWN_PARAMETERS = frozenset([*ORDERED, *FIRST_NAMES, *SECOND_NAMES, *_UNORDERED.split()])


def likely_meant(name: str, own: Iterable[str]) -> str | None:
    """The parameter that an unknown name is close to. `own` are those that the file sets."""
    known = KNOWN_PARAMETERS.union(own)
    if name in known:
        return None
    return next(iter(get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.8)), None)
