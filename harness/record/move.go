package record

import "time"

// Move remembers where a case stood in the test-db before it went to post-merge.
// It says nothing of where the case is now: the change may never have been merged.
type Move struct {
	Format int `json:"format"`
	Case
	Origin
	// Bugs are those of the waivers that were removed.
	Bugs []string `json:"bugs,omitempty"`
	// Commit is the one on which the case recovered.
	Commit string    `json:"commit"`
	At     time.Time `json:"at"`
}

// Origin is the place of an entry in a pre-merge block.
type Origin struct {
	// List is the file, relative to the checkout, and Entry the test as it spells it.
	List  string `json:"list"`
	Entry string `json:"entry"`
	// Condition is the block's context and condition, less its stage, in a canonical form.
	Condition string `json:"condition"`
	// After is the entry that stood before it; empty for the first.
	After string `json:"after,omitempty"`
	// AlsoPostMerge is set when it ran post-merge already, and so stays there on its return.
	AlsoPostMerge bool `json:"also_post_merge,omitempty"`
	// Stages are the names, without shard numbers, of the stages that ran it.
	Stages []string `json:"stages,omitempty"`
}
