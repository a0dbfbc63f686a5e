package configs

// CaseOverrides is the cases section.
type CaseOverrides []struct{}
