package redact

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/unwaive/unwaive/harness/record"
	"github.com/unwaive/unwaive/harness/textfile"
)

const (
	blockSize = 512 << 10
	// margin is read on both sides of a block, and so bounds a secret with its name.
	margin = 16 << 10
)

// ScrubRun overwrites the secrets in the text files of a run's folder with as
// many asterisks, so that sizes, offsets, line numbers and times stay as they
// were. Files whose name matches a pattern of secretFiles hold one secret each:
// it is masked everywhere, and then the file is removed. Links are not followed.
func (m *Masker) ScrubRun(dir string, secretFiles []string) error {
	logs, keys, err := listRun(dir, secretFiles)
	var secrets []string
	for _, key := range keys {
		secret, readErr := textfile.Read(key, margin)
		secrets, err = append(secrets, string(secret)), errors.Join(err, readErr)
	}
	sieve := newSieve(m.With(secrets...))
	buffer := make([]byte, margin+blockSize+margin)
	for _, log := range logs {
		err = errors.Join(err, scrubFile(log, sieve, buffer))
	}
	// The keys go last, so that a scrub that is cut short can be repeated.
	for _, key := range keys {
		err = errors.Join(err, os.Remove(key))
	}
	return err
}

// listRun goes on past a folder that it cannot read, and reports it at the end.
func listRun(dir string, secretFiles []string) (logs, keys []string, failed error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		failed = errors.Join(failed, err)
		// A stuck run's snapshot quotes its logs.
		quoting := strings.HasPrefix(name, record.NodesDir+"/") && filepath.Ext(name) == ".txt"
		ours := record.Bookkeeping(name) && !strings.HasPrefix(name, record.LaunchDir+"/") && !quoting
		switch path := filepath.Join(dir, name); {
		case entry == nil || !entry.Type().IsRegular() || ours:
		case slices.ContainsFunc(secretFiles, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, entry.Name())
			return matched
		}):
			keys = append(keys, path)
		default:
			logs = append(logs, path)
		}
		return nil
	})
	return logs, keys, errors.Join(failed, err)
}

func scrubFile(path string, sieve *sieve, buffer []byte) (err error) {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	var target *os.File
	defer func() {
		if target != nil {
			err = errors.Join(err, target.Close())
			// Only a file's owner may set its time, and the secret is gone either way.
			_ = os.Chtimes(path, time.Time{}, info.ModTime())
		}
	}()
	// Masking trails reading by one block, whose margin must be read as it was written.
	var pending []span
	for block := 0; block < int(info.Size()) || len(pending) > 0; block += blockSize {
		offset := max(0, block-margin)
		n, err := source.ReadAt(buffer, int64(offset))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if block == 0 && isBinary(path, buffer[:n]) {
			return nil
		}
		if len(pending) > 0 && target == nil {
			if target, err = openUnshared(path, info); err != nil {
				return err
			}
		}
		for _, s := range pending {
			if _, err := target.WriteAt(bytes.Repeat([]byte(mask[:1]), s.end-s.start), int64(s.start)); err != nil {
				return err
			}
		}
		pending = pending[:0]
		for _, s := range sieve.find(buffer[:n]) {
			if start := offset + s.start; start >= block && start < block+blockSize {
				pending = append(pending, span{start, offset + s.end})
			}
		}
	}
	return nil
}

// isBinary spares traces and tensors. A log may hold NUL bytes after a crash on NFS.
func isBinary(path string, head []byte) bool {
	isLog := slices.Contains([]string{".log", ".out", ".err", ".txt"}, filepath.Ext(path))
	return !isLog && bytes.IndexByte(head[:min(len(head), 1024)], 0) >= 0
}

// openUnshared opens a file for writing. One that is read-only, or that has a
// hard link elsewhere, is first replaced by a copy.
func openUnshared(path string, info fs.FileInfo) (*os.File, error) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && stat.Nlink == 1 {
		if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0); !errors.Is(err, fs.ErrPermission) {
			return file, err
		}
	}
	original, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	temp := filepath.Join(filepath.Dir(path), record.TempPrefix+rand.Text())
	copied, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(copied, original); err == nil {
		err = os.Rename(temp, path)
	}
	if err != nil {
		return nil, errors.Join(err, copied.Close(), os.Remove(temp))
	}
	return copied, nil
}
