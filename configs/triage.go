package configs

import "fmt"

// Triage says when failures in CI are a break. defaults/triage.yaml explains each key.
type Triage struct {
	Window     Duration `yaml:"window" json:"window"`
	Failures   int      `yaml:"failures" json:"failures"`
	Within     Duration `yaml:"within" json:"within"`
	Fresh      Duration `yaml:"fresh" json:"fresh"`
	Chance     float64  `yaml:"chance" json:"chance"`
	LongStreak int      `yaml:"long_streak" json:"long_streak"`
}

func (t Triage) validate() error {
	switch {
	case t.Failures < 1 || t.Failures > MaxRuns:
		return keyError{"failures", fmt.Sprintf("must be from 1 to %d", MaxRuns)}
	case t.LongStreak < 1 || t.LongStreak > MaxRuns:
		return keyError{"long_streak", fmt.Sprintf("must be from 1 to %d", MaxRuns)}
	case !(t.Chance > 0 && t.Chance < 1):
		return keyError{"chance", "must be a probability above 0 and below 1, such as 0.001"}
	}
	return nil
}
