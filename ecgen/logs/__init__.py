"""Text or XML in, runs and their failures out. Each format has a reader of its own."""
