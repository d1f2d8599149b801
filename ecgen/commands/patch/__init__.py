"""`ecgen patch open` and `ecgen patch save`: a patch is edited as files in a folder, and then written back."""
