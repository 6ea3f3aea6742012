package jobfile

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weir-ingest/weir/storage"
)

// On returns a plain path as a URL on a file system such as hdfs://namenode:8020. A
// relative one is under the user's home on SFTP and FTP, and is local otherwise.
func (e *Env) On(root, path string) string {
	scheme := schemeOf(root)
	switch root = strings.TrimSuffix(root, "/"); {
	case root == "" || schemeOf(path) != "":
	case strings.HasPrefix(path, "/"):
		return root + (&url.URL{Path: path}).EscapedPath()
	case scheme == "sftp" || scheme == "ftp" || scheme == "ftps":
		return root + (&url.URL{Path: "/~/" + path}).EscapedPath()
	}
	return path
}

// Locate returns a path or URL as Reader and Place understand it, with fs.uri applied.
func (e *Env) Locate(location string) string {
	if root := Read[placeKeys](e).Root; schemeOf(root) != "file" {
		return e.On(root, location)
	}
	return location
}

// Reader returns the place at a path or a URL, to read from.
func (e *Env) Reader(location string) storage.Reader {
	at := e.loader.holding(location)
	location = e.Locate(location)
	switch scheme := schemeOf(location); {
	case strings.HasPrefix(location, `"`) || strings.HasPrefix(location, "'"):
		e.loader.fail(at, "write the place without quotes")
	case scheme == "":
		return storage.Local(localPath(location))
	case scheme == "file":
		if u, err := url.Parse(location); err == nil && (u.Host == "" || u.Host == "localhost") && u.RawQuery+u.Fragment == "" {
			return storage.Local(filepath.FromSlash(cmp.Or(u.Path, u.Opaque)))
		}
		e.loader.fail(at, "%q is not a URL such as file:///data/in; or give a plain path", location)
	case e.loader.registry.find(kindPlace, scheme) == nil:
		e.loader.fail(at, "there is no place with the scheme %q; use a path or one of: %s", scheme, strings.Join(append(e.loader.registry.names(kindPlace), "file"), ", "))
	default:
		if place := construct[storage.Reader](e, e.loader.registry.find(kindPlace, scheme), location, at); place != nil {
			return place
		}
	}
	return new(storage.Memory)
}

// Place returns the place at a path or a URL, to write to.
func (e *Env) Place(location string) storage.FS {
	place, ok := e.Reader(location).(storage.FS)
	if !ok {
		e.loader.fail(e.loader.holding(location), "a place with the scheme %q can only be read", schemeOf(location))
		return new(storage.Memory)
	}
	e.loader.written = append(e.loader.written, e.whole(location))
	return place
}

// Written returns the places at or below a location to which the job writes, as far as
// is known, as paths from there; "." is the location itself. A source is made last.
func (e *Env) Written(location string) (below []string) {
	top := e.whole(location)
	for _, place := range append([]string{e.whole("file:" + e.Job.WorkDir)}, e.loader.written...) {
		if rest, ok := strings.CutPrefix(place, top); ok {
			below = append(below, path.Clean(rest))
		}
	}
	return below
}

// whole spells a location from its root, with a slash at the end.
func (e *Env) whole(location string) string {
	if location = e.Locate(location); schemeOf(location) == "" || schemeOf(location) == "file" {
		location, _ = filepath.Abs(localPath(strings.TrimPrefix(location, "file:"))) // without a current folder nothing matches
	}
	return strings.TrimSuffix(filepath.ToSlash(location), "/") + "/"
}

// A single letter is a Windows drive.
var schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):`)

func schemeOf(location string) string {
	return fold(strings.TrimSuffix(schemePrefix.FindString(location), ":"))
}

func localPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
