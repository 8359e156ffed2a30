"""The job and worker tables: the only durable state of a job, since messages and processes may be lost."""
