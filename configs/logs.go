package configs

// Logs is the logs section.
type Logs struct{}
