"""One module for each command, which reads as its story. Its function takes the options as keywords."""
