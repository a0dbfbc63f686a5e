//go:build !linux || !cgo

package nvml

import "testing"

func TestBuildWithoutNVMLSaysSo(t *testing.T) {
	wantUnavailable(t, Options{}, errUnsupported().Error())
}
