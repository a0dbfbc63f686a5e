package proctree

import "bytes"

// member is a process of a Tree, with the files that it is read from.
type member struct {
	Process
	stat, statm, status, io procFile
	// statedAt is the resident size when stat was last read, and mappedAt the
	// part of it in files and shared memory when status was.
	statedAt, mappedAt uint64
}

// A reader updates a member, and reports whether the process is still there.
type reader func(m *member, buffer []byte) bool

func newMember(p Process) *member {
	file := func(name string) procFile { return procFile{path: procPath(p.PID, name)} }
	return &member{Process: p, stat: file("stat"), statm: file("statm"), status: file("status"), io: file("io")}
}

func (m *member) close() {
	for _, file := range []*procFile{&m.stat, &m.statm, &m.status, &m.io} {
		file.close()
	}
}

func (m *member) readState(buffer []byte) bool {
	start := m.Start
	present := parseStat(m.stat.read(buffer), &m.Process) && m.Start == start
	m.statedAt = m.Resident
	return present
}

func (m *member) readAll(buffer []byte) bool {
	if !m.readState(buffer) {
		return false
	}
	if text := m.io.read(buffer); text != nil {
		m.IO = parseIO(text)
	}
	return m.readMemory(buffer)
}

// readMemory reads the cheap statm, "size resident mapped ..." in pages, and
// the dearer files only when that hints at news in them.
func (m *member) readMemory(buffer []byte) bool {
	// A file opened anew may belong to a later process with the same PID.
	reopened := !m.statm.open
	_, rest, found := bytes.Cut(m.statm.read(buffer), []byte{' '})
	if !found {
		return false
	}
	resident := leadingNumber(rest) * pageSize
	_, rest, _ = bytes.Cut(rest, []byte{' '})
	mapped := min(leadingNumber(rest)*pageSize, resident)

	// An exec, which changes the name, and an exit both show as a jump in size.
	jumped := resident == 0 || resident > m.statedAt+m.statedAt/4 || resident < m.statedAt-m.statedAt/4
	if (reopened || jumped) && !m.readState(buffer) {
		return false
	}
	if mapped != m.mappedAt {
		parseStatus(m.status.read(buffer), &m.Process)
		m.mappedAt = mapped
	}
	m.Resident, m.Private, m.Shared = resident, resident-mapped, min(m.Shared, mapped)
	return true
}
