"""A PyTorch source tree: its suites, and applying, porting and writing patches."""
