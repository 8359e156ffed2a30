"""User corrections: a log of facts that constrain the analysis. The detected performance is never modified."""
