"""`run --requeue`: quarantined rows, tried again under the format as it is today."""
