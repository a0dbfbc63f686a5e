package hostmem

// KernelLogReadable reports whether this user may read the log that names the
// victim of an OOM kill.
func KernelLogReadable() bool {
	log := openKernelLog("")
	defer log.close()
	return log != nil
}
