"""Slurm: squeue, then sacct."""
