"""The knowledge base: schema, loading, matching and importing."""
