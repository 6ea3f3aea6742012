package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir-ingest/weir/internal/charset"
)

// object is a JSON object whose members are not parsed yet. It is nil for other values.
type object map[string]json.RawMessage

func objectOf(value []byte) (o object) {
	if json.Unmarshal(value, &o) != nil {
		return nil
	}
	return o
}

// find returns the value at a path, or nil. A key may hold dots itself.
func (o object) find(path string) json.RawMessage {
	if value, ok := o[path]; ok {
		return value
	}
	for i := range len(path) {
		if path[i] == '.' && o[path[:i]] != nil {
			if value := objectOf(o[path[:i]]).find(path[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// keys lists the first few, for a message.
func (o object) keys() string {
	keys := slices.Sorted(maps.Keys(o))
	return fmt.Sprintf("%.40q", keys[:min(len(keys), 20)])
}

// textOf returns a string's content, nothing for null or no value, and any other value as it is spelled.
func textOf(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// split returns the top of a page and its items. An empty body has neither.
func split(body []byte, config *Config) (top object, items []json.RawMessage, err error) {
	if len(body) == 0 {
		return nil, nil, nil
	}
	text, err := charset.NewReader(bytes.NewReader(body), config.Encoding)
	if err != nil {
		return nil, nil, err
	}
	if body, err = io.ReadAll(text); err != nil {
		return nil, nil, err
	}
	var list json.RawMessage
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, nil, fmt.Errorf("the response is not JSON (%w)", err)
	}
	if config.Records != "" {
		top = objectOf(list)
		list = top.find(config.Records)
	}
	switch {
	case list != nil && list[0] == '{' && (config.Records != "" || config.Pagination == OnePage):
		return top, []json.RawMessage{list}, nil
	case list != nil && json.Unmarshal(list, &items) == nil:
		return top, items, nil
	case config.Records == "":
		return nil, nil, errors.New("the response is not an array; say where its records are in source.records.path")
	}
	return nil, nil, fmt.Errorf("the response has no array or object at %q; check source.records.path against its keys %s", config.Records, top.keys())
}

// linkParam is a parameter of a link in RFC 8288: its name, and a quoted or bare value.
const linkParam = `\s*;\s*([^\s=;,]+)(?:\s*=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*))?`

var (
	linkPattern  = regexp.MustCompile(`<([^>]*)>((?:` + linkParam + `)*)`)
	paramPattern = regexp.MustCompile(linkParam)
)

// nextLink returns the target with rel="next" in Link headers, if any.
func nextLink(headers []string) string {
	for _, link := range linkPattern.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		for _, param := range paramPattern.FindAllStringSubmatch(link[2], -1) {
			if strings.EqualFold(param[1], "rel") && slices.Contains(strings.Fields(strings.ToLower(strings.Trim(param[2], `"`))), "next") {
				return link[1]
			}
		}
	}
	return ""
}
