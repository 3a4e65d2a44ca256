"""What a site that cannot share its rows sends instead, and how that is pooled."""
