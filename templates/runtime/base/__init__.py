"""Errors, SQL quoting, files, settings, and the calls that differ between platforms."""
