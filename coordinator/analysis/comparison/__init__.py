"""Whether two sides are alike, and which is faster."""
