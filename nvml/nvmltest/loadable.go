//go:build linux && cgo

package nvmltest

const loadable = true
