"""Each platform's utilities and habits, behind `Host`."""
