audit:
  # A waiver of this age is stale if none of its cases has been rerun since.
  stale_after: 30d
