package configs

import "strings"

// Connection says how to reach an OpenSearch server. It names the places that
// hold a login, never the login. defaults/baseline.yaml explains each key.
type Connection struct {
	CAFile           Path     `yaml:"ca_file"`
	UserVariable     string   `yaml:"user_variable"`
	PasswordVariable string   `yaml:"password_variable"`
	CredentialsFile  Path     `yaml:"credentials_file"`
	Timeout          Duration `yaml:"timeout"`
	Attempts         int      `yaml:"attempts"`
	SearchMethod     string   `yaml:"search_method"`
}

func (c Connection) validate() error {
	if c.Attempts < 1 || c.Attempts > 10 {
		return keyError{"attempts", "must be from 1 to 10"}
	}
	if method := strings.ToUpper(c.SearchMethod); method != "GET" && method != "POST" {
		return keyError{"search_method", "must be GET or POST"}
	}
	return nil
}
