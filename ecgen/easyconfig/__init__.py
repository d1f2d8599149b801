"""Easyconfigs: locating, reading (ast), editing (libcst) and verifying."""
