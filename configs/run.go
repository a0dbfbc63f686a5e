package configs

// Run holds the limits of one run. defaults/run.yaml explains each key.
type Run struct {
	Timeout        Duration `yaml:"timeout"`
	CITimeout      Duration `yaml:"ci_timeout"`
	SetupAllowance Duration `yaml:"setup_allowance"`
	HangTimeout    Duration `yaml:"hang_timeout"`
	KillGrace      Duration `yaml:"kill_grace"`
	SampleInterval Duration `yaml:"sample_interval"`
	MemoryLimit    Size     `yaml:"memory_limit"`
	OutputLimit    Size     `yaml:"output_limit"`
	Image          string   `yaml:"image"`
}
