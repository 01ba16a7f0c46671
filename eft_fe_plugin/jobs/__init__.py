"""One function for each command. Each calls the rooms below and writes the outputs."""
