"""Job state, storage and queueing, shared by the API and the worker."""
