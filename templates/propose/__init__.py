"""`add format`: what the run's readers make of a sample. It runs on the user's machine and is never deployed."""
