"""A pool that runs tasks in this process, in local subprocesses or on a Ray cluster."""
