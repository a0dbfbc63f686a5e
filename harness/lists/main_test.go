package lists

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// -rapid.seed=0 on the command line tries other inputs.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}
