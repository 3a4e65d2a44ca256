"""Statistical routines on plain arrays, which know no cohort, metric or model."""
