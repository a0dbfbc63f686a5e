package configs

// Audit holds the settings of `list --audit`. defaults/audit.yaml explains each key.
type Audit struct {
	StaleAfter Duration `yaml:"stale_after"`
}
