//go:build !linux

package agent

import "os"

// relay is the log itself where opening /dev/stderr does not empty a file.
type relay struct{ input *os.File }

func startRelay(log *os.File) (*relay, error) { return &relay{input: log}, nil }

func (*relay) flush() error { return nil }

func (*relay) close() {}
