"""Sources, and reading, applying, porting and writing their patches."""
