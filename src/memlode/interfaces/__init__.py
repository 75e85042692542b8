"""The ways in from outside Python. They translate, and do nothing else."""
