"""The names of parameters, to tell a typing error by, and the types that they take."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

from ecgen.easyconfig.order import ORDERED
from ecgen.easyconfig.synonyms import FIRST_NAMES, SECOND_NAMES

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
KNOWN_PARAMETERS = frozenset([*ORDERED, *FIRST_NAMES, *SECOND_NAMES, *TYPES, *_OF_ANY_TYPE])


def likely_meant(name: str, own: Iterable[str]) -> str | None:
    """The parameter that an unknown name is close to. `own` are those that the file sets."""
    known = KNOWN_PARAMETERS.union(own)
    if name in known:
        return None
    return next(iter(get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.8)), None)
