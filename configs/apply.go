package configs

import (
	"fmt"
	"path/filepath"
)

// Apply says what evidence may change the lists. defaults/apply.yaml explains each key.
type Apply struct {
	MaxEvidenceAge Duration `yaml:"max_evidence_age"`
}

// Stages says where a checkout defines its CI stages, and what their names
// mean. defaults/apply.yaml explains each key.
type Stages struct {
	Tables       []string                     `yaml:"tables"`
	Maintenance  string                       `yaml:"maintenance"`
	PostMergeTag string                       `yaml:"post_merge_tag"`
	PreMergeTags []string                     `yaml:"pre_merge_tags"`
	OnDemandTag  string                       `yaml:"on_demand_tag"`
	CountedTag   string                       `yaml:"counted_tag"`
	Terms        map[string]map[string]string `yaml:"terms"`
	DefaultTerms map[string]string            `yaml:"default_terms"`
}

func (s Stages) validate() error {
	for _, glob := range s.Tables {
		if _, err := filepath.Match(glob, ""); err != nil || !filepath.IsLocal(glob) {
			return keyError{"tables", fmt.Sprintf("must hold paths or globs inside the checkout, not %q", glob)}
		}
	}
	switch {
	case !filepath.IsLocal(s.Maintenance):
		return keyError{"maintenance", fmt.Sprintf("must be a path inside the checkout, not %q", s.Maintenance)}
	case !platformName.MatchString(s.PostMergeTag):
		return keyError{"post_merge_tag", "must be a part of a stage's name, such as Post-Merge"}
	}
	return nil
}
