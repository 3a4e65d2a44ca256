"""A time to an event, which may be censored or meet a competing one."""
