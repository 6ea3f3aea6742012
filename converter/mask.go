package converter

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-ingest/weir/internal/inspect"
	"github.com/weir-ingest/weir/record"
)

// MaskConfig says what Mask puts in place of a value. The zero MaskConfig redacts.
type MaskConfig struct {
	Method      string `key:"converter.mask.method" enum:"redact,hash" doc:"Whether a value becomes a fixed text or its HMAC-SHA256 in hexadecimal. The default is redact."`
	Replacement string `key:"converter.mask.replacement" doc:"The text that a redacted value becomes. The default is ***."`
	Secret      string `key:"converter.mask.secret" secret:"true" doc:"The key of the hash, which the method hash requires."`
}

// Mask hides the values of the named columns, which become strings. NULL stays NULL.
// Equal values have equal hashes, so a hashed key stays the key. A redacted key, and
// a masked version field, are ordinary columns afterwards.
func Mask(cfg MaskConfig, names ...string) Converter {
	return hider{names, builtin{inspect.Name("mask", names...), func(in *record.Schema) (Step, error) {
		hashed := strings.EqualFold(cfg.Method, "hash")
		switch {
		case !hashed && cfg.Method != "" && !strings.EqualFold(cfg.Method, "redact"):
			return Step{}, fmt.Errorf("unknown method %q; use redact or hash", cfg.Method)
		case hashed && (cfg.Secret == "" || cfg.Replacement != ""):
			return Step{}, errors.New("the method hash needs a secret, and takes no replacement")
		case !hashed && cfg.Secret != "":
			return Step{}, errors.New("a secret is for the method hash; choose that, or leave the secret out")
		}
		columns, err := inspect.Columns(in, names...)
		if err != nil {
			return Step{}, err
		}
		fields := slices.Clone(in.Fields())
		for _, i := range columns {
			if i >= 0 {
				fields[i].Type = record.Type{Kind: record.String, Nullable: fields[i].Nullable || fields[i].Kind == record.Null}
			}
		}
		out, err := reshape(in, fields, func(name string) []string {
			if slices.Contains(columns, in.Index(name)) && (!hashed || name == in.VersionField()) {
				return nil
			}
			return []string{name}
		})
		replacement := record.StringValue(cmp.Or(cfg.Replacement, "***"))
		mac := hmac.New(sha256.New, []byte(cfg.Secret))
		var text, sum []byte
		return replace(out, columns, func(i int, v record.Value, a *record.Arena) (record.Value, error) {
			if !hashed {
				return replacement, nil
			}
			text = appendHashed(text[:0], &in.Fields()[i].Type, v)
			mac.Reset()
			mac.Write(text)
			sum = mac.Sum(sum[:0])
			text = hex.AppendEncode(text[:0], sum)
			return record.TextValue(a.Bytes(text)), nil
		}), err
	}}}
}

// appendHashed appends what is hashed for a value. A number drops the zeros that end
// its fraction, so that its hash stays when its column widens.
func appendHashed(dst []byte, t *record.Type, v record.Value) []byte {
	switch kind := v.Kind(); {
	case kind == record.Bytes:
		return append(dst, v.Bytes()...)
	case kind.Nested():
		return t.AppendJSON(dst, v)
	case kind == record.Float32 || kind == record.Float64:
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	}
	dst, _ = v.AppendText(dst) // it never fails
	if v.Scale() > 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	return dst
}

// hider is an inspect.Hider.
type hider struct {
	names []string
	builtin
}

func (h hider) Absent(s *record.Schema) []string {
	return slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { i, _ := inspect.Column(s, name); return i >= 0 })
}
