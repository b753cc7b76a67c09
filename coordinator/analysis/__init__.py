"""Pure functions of evidence, shared by the run, the report and the guard."""
