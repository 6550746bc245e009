"""Makes loaded tables ready for their readers: grants, keys and tags, and what `after` runs."""
