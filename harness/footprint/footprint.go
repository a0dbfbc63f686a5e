// Package footprint shrinks a process that has finished starting up and will
// now do one small job for hours, beside a workload that may need every byte.
package footprint

import "runtime/debug"

// Shrink gives back the heap that start-up used, and unmaps the pages of the
// program that it touched. Those that are needed again come back from the page
// cache; the others no longer count when the kernel picks an OOM victim.
func Shrink() {
	debug.FreeOSMemory()
	unmapProgram()
}
