package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
)

// Writable reports whether a path is in the warehouse.
func (s *Stores) Writable(path string) bool {
	return slices.ContainsFunc(s.roots, func(root *clusterpb.Root) bool { return root.Warehouse && Below(root.Path, path) })
}

func (s *Stores) checkWritable(path string) error {
	if !s.Writable(path) {
		return fault.User.Errorf("%s is outside the warehouse, and Roost writes nowhere else", path)
	}
	return nil
}

// Unwritable classifies an error of the local file system. It may be nil.
func Unwritable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fault.Resources.Errorf("the disk is full: %w", err)
	}
	return fault.External.Errorf("cannot write to the warehouse: %w", err)
}

// MakeFolder makes a local folder and those above it, so that they outlast a crash.
func MakeFolder(path string) error {
	err := os.Mkdir(path, 0o777)
	if errors.Is(err, fs.ErrNotExist) {
		if err := MakeFolder(filepath.Dir(path)); err != nil {
			return err
		}
		err = os.Mkdir(path, 0o777)
	}
	if err == nil {
		err = flush(filepath.Dir(path))
	} else if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return Unwritable(err)
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Put writes a new file, which is safe from a crash when it returns.
func (s *Stores) Put(ctx context.Context, path string, content []byte) error {
	if err := s.checkWritable(path); err != nil {
		return err
	} else if Remote(path) {
		return s.upload(ctx, path, bytes.NewReader(content))
	} else if err := MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	err := os.WriteFile(path, content, 0o666)
	if err == nil {
		err = errors.Join(flush(path), flush(filepath.Dir(path)))
	}
	return Unwritable(err)
}

// Move is Put for the content of a local file. For a local path, that must be in the same folder.
func (s *Stores) Move(ctx context.Context, local, path string) error {
	if err := s.checkWritable(path); err != nil {
		return err
	}
	if !Remote(path) {
		return Unwritable(errors.Join(flush(local), os.Rename(local, path), flush(filepath.Dir(path))))
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer os.Remove(local)
	defer file.Close()
	return s.upload(ctx, path, file)
}

// partBytes is how much of an object goes in one request.
const partBytes = 8 << 20

func (s *Stores) upload(ctx context.Context, path string, content io.ReadSeeker) error {
	b, key, err := s.open(ctx, path)
	if err != nil {
		return err
	}
	err = s.request(ctx, func(ctx context.Context, progress func()) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		options := &blob.WriterOptions{ContentType: "application/octet-stream", BufferSize: partBytes, MaxConcurrency: 4}
		return b.Upload(ctx, key, watched{content, progress}, options)
	})
	if err != nil {
		return failure(ctx, "write", path, err)
	}
	return nil
}

// Remove deletes a file, if it is there.
func (s *Stores) Remove(ctx context.Context, path string) error {
	if err := s.checkWritable(path); err != nil {
		return err
	}
	if !Remote(path) {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return Unwritable(err)
		}
		return nil
	}
	b, key, err := s.open(ctx, path)
	if err != nil {
		return err
	}
	err = s.request(ctx, func(ctx context.Context, _ func()) error { return b.Delete(ctx, key) })
	if err != nil && statusOf(err) != http.StatusNotFound && gcerrors.Code(err) != gcerrors.NotFound {
		return failure(ctx, "delete", path, err)
	}
	return nil
}

// Walk returns the paths of all files below a folder, which may be missing.
func (s *Stores) Walk(ctx context.Context, folder string) (paths []string, err error) {
	if Remote(folder) {
		files, _, err := s.List(ctx, folder+"/", true)
		for _, file := range files {
			paths = append(paths, file.Path)
		}
		return paths, err
	}
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("listing the warehouse: %w", err)
		}
		return nil
	})
	return paths, err
}
