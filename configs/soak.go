package configs

import "fmt"

// Soak says when a streak earns a place in pre-merge. defaults/soak.yaml explains each key.
type Soak struct {
	MinPasses          int      `yaml:"min_passes"`
	MinPassesAfterFail int      `yaml:"min_passes_after_failure"`
	MinDays            float64  `yaml:"min_days"`
	MaxAge             Duration `yaml:"max_age"`
	Memory             Duration `yaml:"memory"`
	RequireGate        bool     `yaml:"require_gate"`
	MaxRisk            float64  `yaml:"max_risk"`
	WaiveAfterFailures int      `yaml:"waive_after_failures"`
	RecordTimeout      Duration `yaml:"record_timeout"`
}

func (s Soak) validate() error {
	counts := fmt.Sprintf("must be from 1 to %d", MaxRuns)
	switch {
	case s.MinPasses < 1 || s.MinPasses > MaxRuns:
		return keyError{"min_passes", counts}
	case s.MinPassesAfterFail < 0 || s.MinPassesAfterFail > MaxRuns:
		return keyError{"min_passes_after_failure", fmt.Sprintf("must be from 0 to %d", MaxRuns)}
	case s.WaiveAfterFailures < 1 || s.WaiveAfterFailures > MaxRuns:
		return keyError{"waive_after_failures", counts}
	case !(s.MinDays >= 0 && s.MinDays <= 365):
		return keyError{"min_days", "must be from 0 to 365"}
	case !(s.MaxRisk >= 0 && s.MaxRisk < 1):
		return keyError{"max_risk", "must be a share from 0 to 1, such as 0.01"}
	}
	return nil
}
