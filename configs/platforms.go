package configs

// Platforms is the platforms section.
type Platforms map[string]struct{}
