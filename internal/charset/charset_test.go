package charset_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/charset"
)

func Example() {
	r, err := charset.NewReader(strings.NewReader("5 \x80"), "windows-1252")
	if err != nil {
		log.Fatal(err)
	}
	text, err := io.ReadAll(r)
	fmt.Println(string(text), err)
	// Output: 5 € <nil>
}

func read(src io.Reader, encoding string) (string, error) {
	r, err := charset.NewReader(src, encoding)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestEncodings(t *testing.T) {
	for _, c := range []struct{ encoding, in, want string }{
		{"", "", ""},
		{"", "a", "a"},
		{"", "\xef\xbb\xbf", ""},
		{"", "\xff\xfe", ""},
		{"", "a\xe9", "a\xe9"},
		{"UTF-8", "\xef\xbb\xbfé", "é"},
		{"windows-1252", "\xef\xbb\xbfé", "é"},
		{"windows-1252", "\xfe\xff\x00\xe9", "é"},
		{"latin1", "\xe9", "é"},
		{"utf-16le", "\xe9\x00\xfd\xff", "é\uFFFD"},
		{"shift_jis", "\x93\xfa\x96\x7b", "日本"},
	} {
		got, err := read(iotest.OneByteReader(strings.NewReader(c.in)), c.encoding)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := read(strings.NewReader(""), "klingon")
	assert.ErrorContains(t, err, `source.encoding: "klingon"`)
}

func TestInvalidTextIsAnError(t *testing.T) {
	for _, c := range [][2]string{
		{"", "\xff\xfea\x00\x00\xd8b\x00"},
		{"", "\xff\xfea\x00b"},
		{"", "\xff\xfea\x00\x00\xdc\x00\xfd\xff\x00"}, // U+FFFD's bytes, across two characters
		{"shift_jis", "a\x93"},
		{"windows-1252", "a\x81"},
	} {
		got, err := read(strings.NewReader(c[1]), c[0])
		assert.ErrorIs(t, err, charset.ErrInvalid, "%q", c)
		assert.Equal(t, "a", got)
	}
}

func TestFailedReadIsNotAnEnd(t *testing.T) {
	for _, start := range []string{"", "a", "abcd", "\xff\xfea\x00", "\xff\xfea"} {
		_, err := read(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)), "")
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "%q", start)
	}
}

func TestUTF16ReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := strings.Repeat(rapid.String().Draw(t, "text")+"\uFFFD😀", rapid.IntRange(1, 1000).Draw(t, "times"))
		order := rapid.SampledFrom([]binary.ByteOrder{binary.LittleEndian, binary.BigEndian}).Draw(t, "order")
		file, err := binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+want)))
		require.NoError(t, err)
		got, err := read(bytes.NewReader(file), "")
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
