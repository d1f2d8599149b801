"""update, add and bump: inputs in, a Plan out. Nothing here writes a file."""
