"""A study from its file to its result: what joins the study, the simulation and the analysis."""
