"""Faults on real processes under load, and the checker that judges the outcome."""
