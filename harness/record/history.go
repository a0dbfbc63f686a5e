package record

import "time"

// History is everything that a ledger holds on one case.
type History struct {
	Case
	// Runs are finished, and Open are not; both go from oldest to newest.
	Runs    []Run
	Open    []Start
	Damage  []Damage
	Voids   []Voiding
	Lookups []Lookup
}

// Damage is a record that is missing or cannot be read.
type Damage struct {
	File string `json:"file"`
	// RunID is empty when the file is not a run's.
	RunID   string `json:"id,omitempty"`
	Problem string `json:"problem"`
}

// Voiding is a person's decision that some runs say nothing about a case.
type Voiding struct {
	Format int `json:"format"`
	Case
	RunIDs []string  `json:"runs"`
	Reason string    `json:"reason"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at"`
}

// Lookup is a baseline that was fetched for one series.
type Lookup struct {
	Baseline
	Series Series `json:"series"`
}

// SetAside maps the id of each voided run to the decision that voided it.
func (h *History) SetAside() map[string]*Voiding {
	voided := map[string]*Voiding{}
	for i := range h.Voids {
		for _, id := range h.Voids[i].RunIDs {
			voided[id] = &h.Voids[i]
		}
	}
	return voided
}
