"""Runs single test cases again, each on a scratch copy of the tests, in the environment of a build."""
