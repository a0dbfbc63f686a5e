package verdict

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const confidence = 0.95

// FailureRateUpper is the exact (Clopper-Pearson) one-sided 95% upper bound on
// the failure rate. With no runs it is 1.
func FailureRateUpper(failures, runs int) float64 {
	if failures >= runs {
		return 1
	}
	return distuv.Beta{Alpha: float64(failures + 1), Beta: float64(runs - failures)}.Quantile(confidence)
}

// runsToReject is the fewest clean runs that reject a failure rate, 0 < rate < 1.
func runsToReject(rate float64) int {
	return int(math.Ceil(math.Log(1-confidence) / math.Log(1-rate)))
}
