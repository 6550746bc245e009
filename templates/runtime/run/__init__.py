"""A run and its steps: the scheduler, the lock, results, the state log and notifications."""
