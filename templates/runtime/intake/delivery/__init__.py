"""A format's step on the driver: finds the waiting files, loads the accepted ones once, and moves them all."""
