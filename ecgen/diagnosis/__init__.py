"""Failures and knowledge in, verdicts and fixes out."""
