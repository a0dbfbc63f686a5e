package record

// Benchmark is one result block of a load client.
type Benchmark struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line"`
	// NumPrompts is what the client said it would send, ahead of the block.
	NumPrompts *int `json:"num_prompts"`
	Total      *int `json:"total"`
	Successful *int `json:"successful"`
	Failed     *int `json:"failed"`
	// The throughputs are in tokens a second.
	OutputThroughput *float64 `json:"output_throughput"`
	TotalThroughput  *float64 `json:"total_throughput"`
	// Metrics holds every finite figure under upstream's field name, such as
	// d_token_throughput or d_mean_ttft.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Unreadable names the count and throughput lines whose value is nan,
	// infinite or no number at all.
	Unreadable []string `json:"unreadable,omitempty"`
}

// LogReport is what a run's logs say, taken together.
type LogReport struct {
	// Cause is the root cause of the failure that the logs show, or nil.
	Cause *Finding
	// Fatal is the first cause that no healthy run prints (an abort, a
	// segfault, an OOM kill, a watchdog firing), or nil. It fails a run even
	// if the run exits 0; a Cause alone may be an error that a test provoked.
	Fatal *Finding
	// Phase is the stage, such as "weight loading", last announced before
	// Cause, or before the logs' end when there is none.
	Phase string
	// Benchmarks holds every block of every file, echoes included.
	Benchmarks []Benchmark
	// WorkloadChanged shows a fallback from CI's dataset to random prompts.
	WorkloadChanged *Evidence
	// NotRun shows that pytest skipped, xfailed or dropped all it was given.
	NotRun *Evidence
}
