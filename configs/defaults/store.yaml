store:
  # The OpenSearch server, with any path prefix, through which a team shares
  # its ledgers. Unset, nothing is sent or fetched.
  url:
  # An index of unwaive's own, which it creates. It writes to no other.
  index: unwaive-v1
  # The longest that a command waits for fetching, and again for sending.
  # `sync` has no limit.
  deadline: 1m
  # As baseline.connection.
  connection:
    ca_file:
    user_variable: UNWAIVE_STORE_USER
    password_variable: UNWAIVE_STORE_PASSWORD
    credentials_file:
    timeout: 20s
    attempts: 3
    search_method: POST
