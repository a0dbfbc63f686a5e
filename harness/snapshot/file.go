package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// File is a pinned copy of one file.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Name returns the copy that Pin would make of a file.
func (s Store) Name(original string) (File, error) {
	hash, err := copyHashing(io.Discard, original)
	name := filepath.Base(original)
	return File{Path: filepath.Join(string(s), "files", hash[:16]+"-"+name, name), SHA256: hash}, err
}

// Pin makes the copy that Name named, unless it exists.
func (f File) Pin(original string) error {
	return publish(filepath.Dir(f.Path), func(temp string) error {
		target, err := os.OpenFile(filepath.Join(temp, filepath.Base(f.Path)), os.O_WRONLY|os.O_CREATE, 0o555)
		if err != nil {
			return err
		}
		hash, err := copyHashing(target, original)
		if err == nil && hash != f.SHA256 {
			err = fmt.Errorf("%s changed while it was copied; try again", original)
		}
		return errors.Join(err, target.Sync(), target.Close())
	})
}

// Verify checks that the copy still has its content.
func (f File) Verify() error {
	hash, err := copyHashing(io.Discard, f.Path)
	if err == nil && hash != f.SHA256 {
		return fmt.Errorf("%s has changed since it was pinned; delete its folder, and submit again", f.Path)
	}
	return err
}

func copyHashing(target io.Writer, path string) (string, error) {
	hash := sha256.New()
	source, err := os.Open(path)
	if err == nil {
		defer source.Close()
		_, err = io.Copy(io.MultiWriter(target, hash), source)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Keep pins a file, and returns the copy's path.
func (s Store) Keep(original string) (string, error) {
	file, err := s.Name(original)
	if err != nil {
		return "", err
	}
	return file.Path, file.Pin(original)
}
