"""The knowledge base: its formats, loading, conditions and lint."""
