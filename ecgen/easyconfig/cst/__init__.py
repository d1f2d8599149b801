"""Edits the concrete syntax tree of an easyconfig with libcst, and keeps its layout."""
