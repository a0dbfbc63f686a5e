package configs

import "regexp"

// Store is the OpenSearch index through which a team shares its ledgers.
// defaults/store.yaml explains each key.
type Store struct {
	URL        string     `yaml:"url"`
	Index      string     `yaml:"index"`
	Deadline   Duration   `yaml:"deadline"`
	Connection Connection `yaml:"connection"`
}

var indexName = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,200}$`)

func (s Store) validate() error {
	if !indexName.MatchString(s.Index) {
		return keyError{"index", "must be one index's name, of lower-case letters, digits and _ . -"}
	}
	return nil
}
