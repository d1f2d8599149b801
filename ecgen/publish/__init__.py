"""The only code that writes the user's files: files, branch, commit, and the hand-off to eb."""
