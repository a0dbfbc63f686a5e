package configs

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// Duration is a positive length of time, in a config file or a flag.
type Duration time.Duration

// Set reads text such as 90m, 1h30m or 7d.
func (d *Duration) Set(text string) error {
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	parsed, err := time.ParseDuration(compact)
	if count, inDays := strings.CutSuffix(compact, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration; write a positive number with a unit, such as 45s, 90m, 1h30m or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// String drops the zero units that time.Duration prints, and is empty when unset.
func (d Duration) String() string {
	if d == 0 {
		return ""
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Type names the value in a flag's help.
func (Duration) Type() string { return "duration" }

// UnmarshalYAML reads what Set reads.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error { return d.Set(node.Value) }

// Size is a number of bytes, in a config file or a flag.
type Size uint64

// Set reads text such as 256MiB or 1.5GB. A bare K, M, G or T is binary, as it
// is for Slurm and cgroups.
func (s *Size) Set(text string) error {
	spelled := strings.TrimSpace(text)
	if spelled != "" && strings.ContainsAny(spelled[len(spelled)-1:], "kKmMgGtT") {
		spelled += "iB"
	}
	bytes, err := humanize.ParseBytes(spelled)
	if err != nil || bytes < 1<<20 || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size of at least 1MiB; write a number with a unit, such as 256MiB or 800GiB", text)
	}
	*s = Size(bytes)
	return nil
}

// String is empty when the size is unset.
func (s Size) String() string {
	if s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(s))
}

// Type names the value in a flag's help.
func (Size) Type() string { return "size" }

// UnmarshalYAML reads what Set reads.
func (s *Size) UnmarshalYAML(node *yaml.Node) error { return s.Set(node.Value) }
