//go:build !linux || !cgo

package nvml

import (
	"errors"
	"os"
	"runtime"
)

func serve() error { return errUnsupported() }

func newMarkerFile() (*os.File, error) { return nil, errUnsupported() }

func errUnsupported() error {
	if runtime.GOOS != "linux" {
		return errors.New("GPUs are monitored only on Linux")
	}
	return errors.New("this binary was built without cgo, which NVML needs; use a release archive or build with CGO_ENABLED=1")
}
