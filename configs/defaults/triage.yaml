triage:
  # How far back failures are looked for; --window replaces it.
  window: 7d
  # A case is broken on main when this many builds failed it in one way within
  # this time, the newest failure is no older than `fresh`, and it has not
  # passed since the first of them.
  failures: 3
  within: 12h
  fresh: 12h
  # A fault that has come and gone before will fall in a row now and then. Its
  # streak is a break only when the earlier rate gives it at most this chance,
  # or when it is this long.
  chance: 0.001
  long_streak: 10
