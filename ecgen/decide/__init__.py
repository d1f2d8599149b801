"""Proposals from the knowledge and the siblings, and the one policy that applies, suggests or leaves each."""
