package names_test

import (
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weir-ingest/weir/internal/names"
	"github.com/weir-ingest/weir/internal/recordgen"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"n/s": "n%2Fs", "n%2Fs": "n%252Fs", "a=b": "a%3Db", `a\b`: "a%5Cb", "..": ".%2E", "a+b": "a%2Bb",
		"São Paulo": "São Paulo", " a ": "%20a%20", "v1.2_x-y": "v1.2_x-y", "\xff\n": "%FF%0A", "": "",
	} {
		assert.Equal(t, want, names.Escape(text))
	}
	assert.Equal(t, "%5Fweir", names.Folder("_weir"))
	assert.Equal(t, "%2Egit", names.Folder(".git"))
}

func TestFolderIsOneVisibleElementThatDecodes(t *testing.T) {
	recordgen.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, -1, -1), rapid.StringMatching(`[._ /%\\a]{1,4}`)).Draw(t, "text")
		folder := names.Folder(text)
		require.True(t, fs.ValidPath(folder))
		require.False(t, strings.ContainsAny(folder, `/\:*?"<>|=`) || strings.ContainsAny(folder[:1], "._"), folder)
		back, err := url.PathUnescape(folder)
		require.NoError(t, err)
		require.Equal(t, text, back)
	})
}
