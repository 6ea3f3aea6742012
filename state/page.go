package state

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/weir-ingest/weir/storage"
)

// page names an immutable file of changes to watermarks. The file is a series of
// entries, whose format the manifest's version covers: the key, the dataset, and
// the value after one byte that is 0 for a deletion; each has its length before
// it as a varint.
type page struct {
	Name    string `json:"name"`
	Entries int    `json:"entries"`
	CRC     uint32 `json:"crc"`
}

func pagePrefix(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("watermarks-%x-", sum[:6])
}

func writePage(ctx context.Context, fsys storage.FS, dir string, marks map[string]Watermark) (page, error) {
	var data []byte
	for key, w := range marks {
		value := "\x00"
		if w.Value != nil {
			value = "\x01" + string(w.Value)
		}
		for _, part := range [...]string{key, w.Dataset, value} {
			data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
		}
	}
	p := page{Name: pagePrefix(dir) + rand.Text(), Entries: len(marks), CRC: crc32.ChecksumIEEE(data)}
	upload, err := fsys.Stage(ctx, dir+"/"+p.Name)
	if err != nil {
		return p, err
	}
	defer upload.Close()
	if _, err := upload.Write(data); err != nil {
		return p, err
	}
	staged, err := upload.Commit()
	if err != nil {
		return p, err
	}
	return p, fsys.Reveal(ctx, staged)
}

func (p page) read(ctx context.Context, fsys storage.FS, dir string, into map[string]Watermark) error {
	f, err := fsys.Open(ctx, dir+"/"+p.Name)
	if err != nil {
		return err
	}
	data := make([]byte, f.Size())
	_, err = io.ReadFull(io.NewSectionReader(f, 0, f.Size()), data)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	damaged := fmt.Errorf("%v/%s/%s is damaged; restore the state's folder", fsys, dir, p.Name)
	if crc32.ChecksumIEEE(data) != p.CRC {
		return damaged
	}
	text := string(data) // keys and values share two allocations
	for at := 0; at < len(data); {
		var from, to [3]int
		for i := range from {
			n, size := binary.Uvarint(data[at:])
			if size <= 0 || n > uint64(len(data)-at-size) {
				return damaged
			}
			from[i], to[i] = at+size, at+size+int(n)
			at = to[i]
		}
		w := Watermark{Dataset: text[from[1]:to[1]]}
		if from[2] < at && data[from[2]] == 1 {
			w.Value = data[from[2]+1 : at : at]
		}
		into[text[from[0]:to[0]]] = w
	}
	return nil
}
