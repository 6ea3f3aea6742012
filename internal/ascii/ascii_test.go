package ascii_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weir-ingest/weir/internal/ascii"
)

func TestAHighByteIsFoundAnywhere(t *testing.T) {
	for size := range 40 {
		text := bytes.Repeat([]byte{0x7f}, size)
		assert.True(t, ascii.Is(text), size)
		for at := range text {
			text[at] = 0x80
			assert.False(t, ascii.Is(text), "%d of %d", at, size)
			text[at] = 0x7f
		}
	}
}
