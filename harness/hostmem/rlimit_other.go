//go:build !linux

package hostmem

import "errors"

func limitData(int, uint64) error { return errors.ErrUnsupported }
