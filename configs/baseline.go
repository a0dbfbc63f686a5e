package configs

// Baseline is the baseline section.
type Baseline struct{}
