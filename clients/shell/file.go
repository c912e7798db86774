package shell

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// writeWhole replaces a file with all that write gives it, or leaves it as it was.
func writeWhole(path string, write func(*os.File) error) error {
	before, err := os.Stat(path)
	exists, mode := err == nil, os.FileMode(0o666)
	if exists && !before.Mode().IsRegular() { // a device or a pipe, which must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(file), file.Close())
	} else if exists {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = before.Mode().Perm()
	}
	// The dot hides it from a server that has this folder as a source.
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".roost-"+rand.Text()+".partial"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := write(draft); err != nil {
		return err
	}
	if err := cmp.Or(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
