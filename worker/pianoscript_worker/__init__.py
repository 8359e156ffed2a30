"""A worker: a main process that supervises one job process, in which Celery runs the jobs."""
