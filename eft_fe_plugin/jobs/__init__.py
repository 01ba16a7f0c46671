"""One file for each command, named after it. Each calls the layers below, and writes the outputs."""
