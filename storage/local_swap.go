package storage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

func contentVersion(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func (l local) Load(ctx context.Context, name string) ([]byte, string, error) {
	full, err := l.path(ctx, name)
	if err != nil {
		return nil, "", err
	}
	data, err := os.ReadFile(full)
	if err != nil {
		return nil, "", ignoreMissing(err)
	}
	// Its writer may have died between rename and sync; nobody may build on what a
	// power cut could still take back. A reader without the right to sync reads on.
	_ = syncDir(filepath.Dir(full))
	return data, contentVersion(data), nil
}

func (l local) Swap(ctx context.Context, name, old string, data []byte) (string, error) {
	guard, err := l.Lock(ctx, name+".swap")
	for errors.Is(err, ErrLocked) {
		time.Sleep(time.Millisecond)
		guard, err = l.Lock(ctx, name+".swap")
	}
	if err != nil {
		return "", err
	}
	defer guard.Close()
	full, _ := l.path(ctx, name)
	if _, version, err := l.Load(ctx, name); err != nil {
		return "", err
	} else if version != old {
		return "", fmt.Errorf("%s: %w", full, ErrConflict)
	}
	next, err := os.Create(full + ".next")
	if err != nil {
		return "", err
	}
	_, err = next.Write(data)
	if err = errors.Join(err, next.Sync(), next.Close()); err != nil {
		return "", err
	}
	if err := os.Rename(next.Name(), full); err != nil {
		return "", err
	}
	return contentVersion(data), syncDir(filepath.Dir(full))
}

// Lock locks a file, which the kernel frees when the process ends.
func (l local) Lock(ctx context.Context, name string) (io.Closer, error) {
	full, err := l.path(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := makeDirs(filepath.Dir(full)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(full, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := lockFile(f); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", full, err), f.Close())
	}
	return f, nil
}
