"""Claiming and running jobs, in the job process."""
