"""Models that merge, and what follows from that: online and parallel training, cross-validation, windows."""
