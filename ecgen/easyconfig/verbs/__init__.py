"""The verbs of a `Draft`, one module for each thing that an easyconfig lists."""
