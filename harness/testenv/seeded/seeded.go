// Package seeded makes the property tests that import it try the same inputs
// every time. -rapid.seed=0 on the command line tries others.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
