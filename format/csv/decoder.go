// Package csv reads and writes delimited text.
//
// The zero Decoder reads files as people and spreadsheets save them. It finds the
// delimiter and the header, and infers the types of the columns. Where a file can
// be read in two ways, it returns an error that names the setting that decides.
package csv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir-ingest/weir/format"
)

// Decoder reads delimited text. The zero Decoder is ready for use.
type Decoder struct {
	Encoding  string `key:"source.encoding" doc:"The encoding of text files that have no byte-order mark, such as windows-1252; UTF-8 by default."`
	Delimiter string `key:"source.csv.delimiter" doc:"One ASCII character, or tab or space; by default a comma, semicolon, tab or pipe, found for each file."`
	Quote     string `key:"source.csv.quote" doc:"The character around cells that hold delimiters, or none; a double quote by default."`
	Escape    string `key:"source.csv.escape" doc:"A character that stands before a quote or itself inside quotes, such as a backslash; by default quotes are doubled."`
	Trim      bool   `key:"source.csv.trim" doc:"Removes the spaces around unquoted text; by default they are kept, unless every delimiter is padded."`

	Header          string   `key:"source.csv.header" enum:"auto,true,false" doc:"Whether the first row holds the column names; auto, the default, also looks below title rows."`
	Columns         []string `key:"source.csv.columns" doc:"The column names of files without a header; by default those of source.schema, else column_1 and so on."`
	SkipLines       int      `key:"source.csv.skip.lines" doc:"The number of lines above the header; by default title rows are recognised."`
	SkipAfterHeader int      `key:"source.csv.skip.after.header" doc:"The number of rows below the header that are not data, such as units; none by default."`
	KeepEmptyRows   bool     `key:"source.csv.keep.empty.rows" doc:"Reads a row of only delimiters, or a blank line in a file of one column, as NULLs; by default it is passed over."`
	Totals          string   `key:"source.csv.totals" enum:"reject,skip,keep" doc:"What becomes of a row labelled Total that holds the sums of the rows above it; reject by default."`

	NullValues  []string       `key:"source.csv.null.values" doc:"Texts that stand for NULL, such as NA; by default only an empty cell does."`
	TextColumns []string       `key:"source.csv.text.columns" doc:"Columns that are inferred as strings whatever they hold, or * for all; none by default."`
	Decimal     string         `key:"source.csv.decimal" enum:"auto,point,comma" doc:"The decimal mark; auto, the default, settles it for each column."`
	DateOrder   string         `key:"source.csv.date.order" enum:"auto,dmy,mdy,ymd" doc:"The order of day, month and year in dates such as 01/02/2024; auto, the default, settles it for each column."`
	FirstYear   int            `key:"source.csv.date.first.year" doc:"The first of the hundred years that two-digit years stand for, such as 1950; by default they are refused."`
	Zone        *time.Location `key:"source.csv.timezone" doc:"The zone of timestamps that have none in a column of instants; by default such rows are rejected."`
}

// Textual implements format.Textual.
func (Decoder) Textual() bool { return true }

// Decode implements format.Decoder. It opens the input once, or three times if the
// meaning of a cell depends on the rest of its column.
func (d Decoder) Decode(ctx context.Context, in format.Input, out format.Output) error {
	set, err := d.settings()
	if err != nil {
		return err
	}
	in.Limits = in.Limits.OrDefault()
	f, err := openFile(set, in)
	if f == nil {
		return err
	}
	r, err := newReader(f, out)
	if err != nil {
		return err
	}
	return r.run(ctx)
}

// Validate reports the settings that are wrong, as Decode would.
func (d Decoder) Validate() error {
	_, err := d.settings()
	return err
}

// settings is a Decoder whose fields have been checked, with its choices in lower case.
type settings struct {
	Decoder
	dialect dialect // without a delimiter, unless one is set
	mark    byte    // the decimal mark, if one is set
	order   order
}

func (d Decoder) settings() (*settings, error) {
	s := &settings{Decoder: d, dialect: dialect{quote: '"', trimLeft: d.Trim, trimRight: d.Trim}}
	errs := []error{
		setCharacter(&s.dialect.delimiter, "source.csv.delimiter", d.Delimiter),
		setCharacter(&s.dialect.escape, "source.csv.escape", d.Escape),
		choose(&s.Header, "source.csv.header", "auto", "true", "false"),
		choose(&s.Totals, "source.csv.totals", "reject", "skip", "keep"),
		choose(&s.Decimal, "source.csv.decimal", "auto", "point", "comma"),
		choose(&s.DateOrder, "source.csv.date.order", "auto", "dmy", "mdy", "ymd"),
	}
	if strings.EqualFold(d.Quote, "none") {
		s.dialect.quote = 0
	} else {
		errs = append(errs, setCharacter(&s.dialect.quote, "source.csv.quote", d.Quote))
	}
	if s.dialect.escape == s.dialect.quote {
		s.dialect.escape = 0
	}
	if c := s.dialect.delimiter; c != 0 && (c == s.dialect.quote || c == s.dialect.escape) {
		errs = append(errs, errors.New("source.csv.delimiter: it must differ from source.csv.quote and source.csv.escape"))
	}
	if d.SkipLines < 0 || d.SkipAfterHeader < 0 {
		errs = append(errs, errors.New("source.csv.skip.lines and source.csv.skip.after.header must not be negative"))
	}
	if d.FirstYear < 0 || d.FirstYear > 9900 {
		errs = append(errs, fmt.Errorf("source.csv.date.first.year: %d is not a year from 1 to 9900", d.FirstYear))
	}
	if len(d.Columns) > 0 {
		if s.Header == "true" {
			errs = append(errs, errors.New("source.csv.columns is for files without a header; remove it or source.csv.header"))
		}
		s.Header = "false"
	}
	s.mark = map[string]byte{"point": '.', "comma": ','}[s.Decimal]
	s.order = map[string]order{"dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}[s.DateOrder]
	return s, errors.Join(errs...)
}

// choose puts value in lower case, or sets it to the first choice if it is empty.
func choose(value *string, key string, choices ...string) error {
	if *value = strings.ToLower(*value); *value == "" {
		*value = choices[0]
	}
	if !slices.Contains(choices, *value) {
		return fmt.Errorf("%s: %q is not one of %s", key, *value, strings.Join(choices, ", "))
	}
	return nil
}

// setCharacter stores the character that value spells or names, unless value is empty.
func setCharacter(c *byte, key, value string) error {
	names := map[string]string{"tab": "\t", `\t`: "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
	if named, ok := names[strings.ToLower(value)]; ok {
		value = named
	}
	switch {
	case value == "":
	case len(value) > 1 || value[0] >= utf8.RuneSelf || strings.ContainsAny(value, "\x00\r\n"):
		return fmt.Errorf("%s: %q is not one ASCII character, tab or space", key, value)
	default:
		*c = value[0]
	}
	return nil
}
