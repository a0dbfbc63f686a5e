package configs

// Upstream is the upstream section.
type Upstream struct{}
