"""One module for each stage of a diagnosis, each with a `run`."""
