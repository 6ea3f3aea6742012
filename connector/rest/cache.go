package rest

import (
	"os"
	"sync"
)

// cache keeps the first pages of the latest run in a temporary file. The runtime
// reads a unit again after a sample, a corrected type and a failure, and none of
// those should cost requests.
type cache struct {
	limit int64

	mu    sync.Mutex
	run   string
	file  *os.File
	named bool // the file is still in its folder
	size  int64
	pages []cached
}

type cached struct {
	response // without its body
	at, size int64
}

// get returns a run's page, numbered from 1, or nil.
func (c *cache) get(run string, number int) (*response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if run != c.run || number > len(c.pages) {
		return nil, nil
	}
	page := c.pages[number-1]
	page.body = make([]byte, page.size)
	_, err := c.file.ReadAt(page.body, page.at)
	return &page.response, err
}

// put keeps a page if it follows the last one kept, and there is room.
func (c *cache) put(run string, number int, page response) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if run != c.run {
		if err := c.drop(); err != nil {
			return err
		}
		c.run = run
	}
	size := int64(len(page.body))
	if number != len(c.pages)+1 || c.size+size > c.limit {
		return nil
	}
	if c.file == nil {
		if c.file, err = os.CreateTemp("", "weir-rest-"); err != nil {
			return err
		}
		// Without a name it goes with the process, however that ends. Windows refuses.
		c.named = os.Remove(c.file.Name()) != nil
	}
	if _, err := c.file.WriteAt(page.body, c.size); err != nil {
		return err
	}
	page.body = nil
	c.pages, c.size = append(c.pages, cached{page, c.size, size}), c.size+size
	return nil
}

func (c *cache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.drop()
}

func (c *cache) drop() error {
	file := c.file
	if c.file, c.pages, c.size = nil, nil, 0; file == nil {
		return nil
	}
	if err := file.Close(); err != nil || !c.named {
		return err
	}
	return os.Remove(file.Name())
}
