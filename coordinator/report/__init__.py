"""report.html: one offline page, made from the evidence of a run alone."""
