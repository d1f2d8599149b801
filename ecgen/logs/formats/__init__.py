"""One module for each format that a log or report can have."""
