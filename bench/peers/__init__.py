"""The runtimes that are measured, and the conversions that some of them need."""
