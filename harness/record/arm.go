package record

// Role is one side of a comparison.
type Role string

// The roles.
const (
	ControlSide   Role = "control"
	CandidateSide Role = "candidate"
)

// Arm places a run in a comparison. The runs of both sides have the purpose
// Control: how many are made depends on how they end, which would bias a verdict.
type Arm struct {
	// Comparison is a hash of the case and of both sides.
	Comparison string `json:"comparison"`
	Role       Role   `json:"role"`
	// Turn counts the side's runs, from 1.
	Turn int `json:"turn"`
	// Planned is the number of runs that each side was to get, as fixed beforehand.
	Planned int `json:"planned"`
}
