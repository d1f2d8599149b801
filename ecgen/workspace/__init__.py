"""What a job works with: the paths, the knowledge, the siblings, the source and the easyconfig being revised."""
